"""Whether the chains ran long enough, by split R-hat and effective sample size (Gelman et al. 2013).

Factors are not identified, so the figures are for what is: the noise, and the predictions for some cells.
"""

import numpy as np

from priora.data.arrays import Floats
from priora_trainer.contract import Diagnosis
from priora_trainer.gibbs.chain import Chain

_WATCHED_CELLS = 200
_FEWEST_SWEEPS = 8
_HIGHEST_R_HAT = 1.1
_FEWEST_EFFECTIVE_DRAWS = 20
# Many ratings pin the noise down so tightly that R-hat flags a drift far too small to matter.
_HARMLESS_NOISE_DRIFT = 0.1


class Traces:
    def __init__(self, users: int, items: int, rng: np.random.Generator) -> None:
        self._users, self._items = (rng.integers(size, size=_WATCHED_CELLS) for size in (users, items))
        self._sweeps: list[Floats] = []

    def add(self, chains: list[Chain]) -> None:
        self._sweeps.append(
            np.array([np.append(c.predictions(self._users, self._items), c.noise) for c in chains])
        )

    def diagnose(self) -> Diagnosis:
        kept = len(self._sweeps)
        if kept < _FEWEST_SWEEPS:
            return _too_short({}, f"only {kept} of its sweeps came after burn-in")
        sweeps = np.stack(self._sweeps[kept % 2 :], axis=1)
        halves = sweeps.reshape(2 * len(sweeps), kept // 2, -1)
        r_hats, sizes = r_hat(halves), effective_sample_size(halves)
        # One cell in ten may be worse than these figures; the very worst of many is mostly chance.
        figures = {
            "prediction_r_hat": float(np.quantile(r_hats[:-1], 0.9)),
            "prediction_effective_draws": float(np.quantile(sizes[:-1], 0.1)),
            "noise_r_hat": float(r_hats[-1]),
            "noise_effective_draws": float(sizes[-1]),
        }
        noises = halves[:, :, -1].mean(axis=1)
        if figures["prediction_r_hat"] > _HIGHEST_R_HAT:
            return _too_short(
                figures, f"its predictions have not settled (R-hat {figures['prediction_r_hat']:.2f})"
            )
        if figures["prediction_effective_draws"] < _FEWEST_EFFECTIVE_DRAWS:
            worth = figures["prediction_effective_draws"]
            return _too_short(figures, f"its predictions rest on the worth of {worth:.0f} independent draws")
        if r_hats[-1] > _HIGHEST_R_HAT and np.ptp(noises) > _HARMLESS_NOISE_DRIFT * noises.mean():
            return _too_short(figures, f"its noise level is still moving (R-hat {r_hats[-1]:.2f})")
        return Diagnosis(figures)


def r_hat(draws: Floats) -> Floats:
    """For each quantity of (chains, draws, quantities). It is near 1 when the chains agree."""
    within, overall = _variances(draws)
    return np.sqrt(overall / within)


def effective_sample_size(draws: Floats) -> Floats:
    """For each quantity of (chains, draws, quantities), by Geyer's initial monotone sequence."""
    chains, length, _ = draws.shape
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, : length // 2 * 2].mean(axis=0) / (
        length - 1
    )
    within, overall = _variances(draws)
    correlations = 1 - (within - covariances) / overall
    pairs = np.minimum.accumulate(correlations[::2] + correlations[1::2]).clip(0)
    # Draws that lean away from each other can be worth more than their number, but not without limit.
    sizes: Floats = chains * length / np.maximum(2 * pairs.sum(axis=0) - 1, 1 / np.log10(chains * length))
    return sizes


def _variances(draws: Floats) -> tuple[Floats, Floats]:
    """Within a chain, and over all chains. A quantity that never moves has the same of both."""
    within, length = draws.var(axis=1, ddof=1).mean(axis=0), draws.shape[1]
    overall = within * (length - 1) / length + draws.mean(axis=1).var(axis=0, ddof=1)
    return within + 1e-30, overall + 1e-30


def _too_short(figures: dict[str, float], reason: str) -> Diagnosis:
    return Diagnosis(figures, [f"The sampler stopped too soon: {reason}. Raise epochs for a steadier model."])
