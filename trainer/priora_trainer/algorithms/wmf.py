"""Weighted matrix factorization, or iALS (Hu, Koren and Volinsky 2008), as Rendle et al. (2022) state it.

It minimises, by alternating between the users' rows and the items',

    Σ over positives c (u·v − 1)²  +  α₀ Σ over all cells (u·v)²  +  Σ over rows λ (n + α₀ M) ‖row‖²,

where a row has n positives among M cells. α₀ is `unobserved_weight` and λ is `regularization`. The confidence
c is 1 for one ordinary event, as in the paper, and grows with the logarithm of the events' weight.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field

from priora.data.arrays import Ints
from priora.data.vocabulary import Vocabulary
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.fold_in.least_squares import LeastSquaresRule, confidences
from priora_trainer.contract import Algorithm, Config, Epoch, Range, Run
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.execution.blocks import cut
from priora_trainer.kernels.least_squares_rows import LeastSquares, solve_block
from priora_trainer.kernels.normals import standard_normals
from priora_trainer.kernels.vectors import aligned_zeros, padded

_FIRST_LENGTH = 0.1


class WmfConfig(Config):
    factors: int = Field(64, ge=1, le=2048)
    epochs: int = Field(16, ge=1)
    unobserved_weight: float = Field(0.3, gt=0)
    regularization: float = Field(0.007, gt=0)


class _Half:
    """The users or the items."""

    def __init__(self, ids: Vocabulary, cells: Matrix, config: WmfConfig, run: Run, rng: np.random.Generator):
        self._ids, self._counts, self._config = ids, cells.counts, config
        self._blocks = cut(replace(cells, values=confidences(cells.values)), run.workers)
        self._least_ridge = config.regularization * config.unobserved_weight * cells.columns
        self._ridges = (self._least_ridge + config.regularization * cells.counts).astype(np.float32)
        self._rows = aligned_zeros(len(cells), padded(config.factors))
        start = standard_normals(rng, len(cells), config.factors)
        self._rows[:, : config.factors] = start * (_FIRST_LENGTH / config.factors**0.5)
        self.gram = self._rows.T @ self._rows

    def resume(self, side: Side, rows: Ints) -> None:
        known = rows >= 0
        self._rows[known, : self._config.factors] = side.factors[rows[known]]
        self.gram = self._rows.T @ self._rows

    def solve(self, given: "_Half") -> float:
        """Returns the squared error that the positives had before."""
        gram = aligned_zeros(*given.gram.shape)
        gram += self._config.unobserved_weight * given.gram
        error = self._blocks.update(solve_block, LeastSquares(given._rows, gram), self._rows, self._ridges)
        self.gram = self._rows.T @ self._rows
        return error

    def penalty(self) -> float:
        return float(self._ridges @ np.vecdot(self._rows, self._rows))

    def side(self, other: "_Half") -> Side:
        config, used = self._config, slice(self._config.factors)
        gram = config.unobserved_weight * other.gram[used, used]
        rule = LeastSquaresRule(gram, self._least_ridge, config.regularization)
        return Side.of(self._ids, self._rows[:, used].copy(), self._counts, rule=rule)


def epochs(dataset: Dataset, config: WmfConfig, run: Run) -> Iterator[Epoch]:
    rng = np.random.default_rng(config.seed)
    users = _Half(dataset.users, dataset.by_user, config, run, rng)
    items = _Half(dataset.items, dataset.by_item, config, run, rng)
    if run.start:
        users.resume(run.start.model.users, run.start.user_rows)
        items.resume(run.start.model.items, run.start.item_rows)
    for _ in range(config.epochs):
        users.solve(given=items)
        loss = (
            config.unobserved_weight * float(np.vdot(users.gram, items.gram))
            + users.penalty()
            + items.penalty()
        )
        loss += items.solve(given=users)
        yield Epoch(
            {"loss": loss / len(dataset)},
            lambda: FactorModel("ranking", users.side(items), items.side(users)),
        )


def adapt(dataset: Dataset) -> list[dict[str, float]]:
    """The penalty removes each pattern whose singular value is under λ (1 + α₀/density) of the top one.

    Noise reaches about 1/√(positives in a row) of it, so that is where the threshold goes.
    """
    cells = len(dataset.users) * len(dataset.items)
    density, per_row = len(dataset) / cells, len(dataset) / cells**0.5
    weight = min(6 * density**0.8, 1.0)
    thresholds = (min(times / per_row**0.5, 0.6) for times in (1.0, 2.0, 0.5))
    return [
        {
            "unobserved_weight": float(f"{weight:.2g}"),
            "regularization": float(f"{t / (1 + weight / density):.2g}"),
        }
        for t in thresholds
    ]


ALGORITHM = Algorithm(
    name="wmf",
    target="ranking",
    optimises="the squared error of scoring what a user took up as 1, and everything else as 0",
    config=WmfConfig,
    epochs=epochs,
    search={
        "factors": Range(16, 256),
        "unobserved_weight": Range(0.001, 1.0),
        "regularization": Range(0.0003, 0.1),
    },
    adapt=adapt,
    warm_share=0.125,
)
