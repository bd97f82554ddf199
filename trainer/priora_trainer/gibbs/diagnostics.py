"""Whether the chains ran long enough, by split R-hat and effective sample size (Gelman et al. 2013).

Factors are not identified, so the figures are for what is: the noise, and the predictions for some cells.
"""

import numpy as np

from priora.data.arrays import Floats
from priora_trainer.contract import Diagnosis
from priora_trainer.gibbs.chain import Chain

_WATCHED_CELLS = 200
_MIN_SWEEPS = 8
_MAX_R_HAT = 1.1
_MIN_EFFECTIVE_DRAWS = 20
# Many ratings pin the noise down so tightly that R-hat flags a drift far too small to matter.
_HARMLESS_NOISE_DRIFT = 0.1


class Traces:
    """The noise and the predictions for some random cells, in each chain, at each sweep after burn-in."""

    def __init__(self, users: int, items: int, rng: np.random.Generator) -> None:
        self._users, self._items = (rng.integers(size, size=_WATCHED_CELLS) for size in (users, items))
        self._sweeps: list[Floats] = []

    def add(self, chains: list[Chain]) -> None:
        values = [np.append(chain.predictions(self._users, self._items), chain.noise) for chain in chains]
        self._sweeps.append(np.array(values))

    def diagnose(self) -> Diagnosis:
        """R-hat and ESS over the two halves of each chain, with a warning if the chains are too short."""
        kept = len(self._sweeps)
        if kept < _MIN_SWEEPS:
            return _too_short({}, f"only {kept} of its sweeps came after burn-in")
        sweeps = np.stack(self._sweeps[kept % 2 :], axis=1)
        halves = sweeps.reshape(2 * len(sweeps), kept // 2, -1)
        r_hats, sizes = r_hat(halves), effective_sample_size(halves)
        # One cell in ten may be worse than these figures; the very worst of many is mostly chance.
        worst_r_hat, ess = float(np.quantile(r_hats[:-1], 0.9)), float(np.quantile(sizes[:-1], 0.1))
        figures = {
            "prediction_r_hat": worst_r_hat,
            "prediction_effective_draws": ess,
            "noise_r_hat": float(r_hats[-1]),
            "noise_effective_draws": float(sizes[-1]),
        }
        noises = halves[:, :, -1].mean(axis=1)
        if worst_r_hat > _MAX_R_HAT:
            return _too_short(figures, f"its predictions have not settled (R-hat {worst_r_hat:.2f})")
        if ess < _MIN_EFFECTIVE_DRAWS:
            return _too_short(figures, f"its predictions rest on the worth of {ess:.0f} independent draws")
        if r_hats[-1] > _MAX_R_HAT and np.ptp(noises) > _HARMLESS_NOISE_DRIFT * noises.mean():
            return _too_short(figures, f"its noise level is still moving (R-hat {r_hats[-1]:.2f})")
        return Diagnosis(figures)


def r_hat(draws: Floats) -> Floats:
    """The R-hat of each quantity of (chains, draws, quantities). It is near 1 when the chains agree."""
    within, overall = _variances(draws)
    return np.sqrt(overall / within)


def effective_sample_size(draws: Floats) -> Floats:
    """The ESS of each quantity of (chains, draws, quantities), by Geyer's initial monotone sequence."""
    chains, length, _ = draws.shape
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * length, axis=1)
    lagged_sums = np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, : length // 2 * 2]
    covariances = lagged_sums.mean(axis=0) / (length - 1)
    within, overall = _variances(draws)
    correlations = 1 - (within - covariances) / overall
    pairs = np.minimum.accumulate(correlations[::2] + correlations[1::2]).clip(0)
    # Negatively correlated draws can be worth more than their number, but not without limit.
    sizes: Floats = chains * length / np.maximum(2 * pairs.sum(axis=0) - 1, 1 / np.log10(chains * length))
    return sizes


def _variances(draws: Floats) -> tuple[Floats, Floats]:
    """The variance within a chain, and over all chains. They are equal for a quantity that never moves."""
    within, length = draws.var(axis=1, ddof=1).mean(axis=0), draws.shape[1]
    overall = within * (length - 1) / length + draws.mean(axis=1).var(axis=0, ddof=1)
    return within + 1e-30, overall + 1e-30


def _too_short(figures: dict[str, float], reason: str) -> Diagnosis:
    return Diagnosis(figures, [f"The sampler stopped too soon: {reason}. Raise epochs for a steadier model."])
