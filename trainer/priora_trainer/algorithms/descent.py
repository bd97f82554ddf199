"""What BPR, WARP and SGD-MF share: stochastic gradient descent that many threads run to one result.

Users and items are cut into G groups each, and an epoch is G rounds. In a round every group of users works
on a different group of items, so no two threads touch one row (Gemulla et al. 2011). G depends on the data
alone, and the items are regrouped at random every epoch.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from priora.model.arrays import Floats
from priora.model.factor_model import FactorModel, Side
from priora.model.fold_in.sampled import SampledRule
from priora.model.prior import Prior
from priora.model.rows import Rows
from priora_trainer.algorithms.algorithm import Config, Epoch, Run
from priora_trainer.dataset import Dataset
from priora_trainer.kernels.sampling import PAIR, SLOT, SQUAD, UNIT_WEIGHT, USER, deal
from priora_trainer.kernels.vectors import aligned_zeros, padded
from priora_trainer.workers import Workers


class DescentConfig(Config):
    epochs: int = Field(40, ge=1)
    factors: int = Field(64, ge=1, le=4096)
    learning_rate: float = Field(0.05, gt=0)
    regularization: float = Field(0.02, ge=0)
    user_regularization: float | None = Field(None, ge=0)
    item_regularization: float | None = Field(None, ge=0)
    cu: float = 0
    ci: float = 0
    pu: float = 0
    pi: float = 0
    tau: float = 20
    init: float = 0.1
    bias_penalty: float = 0.01
    bias_init: float = 0
    groups: int = 0


def descend(
    dataset: Dataset, config: DescentConfig, run: Run, block: Callable[..., float], *extras: Any
) -> Iterator[Epoch]:
    state = _Descent(dataset, config)
    for epoch in range(config.epochs):
        step = np.float32(config.learning_rate / (1 + (epoch / config.tau) ** 2))
        error = state.epoch(run.workers, lambda *shared: block(*shared, step, *extras))
        yield Epoch({"error": error / len(dataset)}, state.model)


class _Descent:
    def __init__(self, dataset: Dataset, config: DescentConfig) -> None:
        matrix = dataset.by_user
        self.dataset, self.config, self.random = dataset, config, np.random.default_rng(config.seed)
        self.item_counts = np.bincount(matrix.indices, minlength=matrix.columns)
        self.U, self.V = self._start(len(matrix)), self._start(matrix.columns)
        self.users, self.items = np.zeros(len(matrix), USER), np.zeros(matrix.columns, SLOT)
        self.items["item"] = np.arange(matrix.columns)
        c = config
        nu, ni = np.maximum(matrix.counts, 1), self.item_counts + self.item_counts.mean()
        ru = c.regularization if c.user_regularization is None else c.user_regularization
        ri = c.regularization if c.item_regularization is None else c.item_regularization
        self.users["rate"], self.users["penalty"] = (nu / nu.mean()) ** -c.pu, ru + c.cu / nu
        self.items["rate"], self.items["penalty"] = (ni / ni.mean()) ** -c.pi, ri + c.ci / ni
        self.items["bias"] = c.bias_init * (
            np.log(self.item_counts + 1) - np.log(self.item_counts + 1).mean()
        )
        self.weights = np.full(len(dataset), UNIT_WEIGHT, np.uint8)
        self.pairs = np.zeros(len(dataset), PAIR)
        squad_starts = matrix.indptr[:-1:SQUAD]
        self.groups = groups = c.groups or _groups(dataset)
        self.bands = np.split(
            np.arange(len(squad_starts)),
            np.searchsorted(squad_starts, np.arange(1, groups) * len(dataset) / groups),
        )
        self.starts = np.zeros((len(squad_starts), groups + 1), np.uint64)

    def _start(self, rows: int) -> Floats:
        factors = aligned_zeros(rows, padded(self.config.factors))
        self.random.random(dtype=np.float32, out=factors)
        factors -= 0.5
        factors *= self.config.init * (12 / self.config.factors) ** 0.5
        factors[:, self.config.factors :] = 0
        return factors

    def epoch(self, workers: Workers, block: Callable[..., float]) -> float:
        matrix, groups = self.dataset.by_user, self.groups
        self.items = self.items.take(self.random.permutation(matrix.columns))
        slots = [
            self.items[g * matrix.columns // groups : (g + 1) * matrix.columns // groups]
            for g in range(groups)
        ]
        slot_of, group_of = np.empty(matrix.columns, np.uint32), np.empty(matrix.columns, np.uint8)
        for group, members in enumerate(slots):
            slot_of[members["item"]], group_of[members["item"]] = np.arange(len(members)), group
        bands = [self.random.permutation(band) for band in self.bands]
        dealing, drawing = self.random.integers(1 << 62, size=2).tolist()
        workers.map(
            lambda band: deal(
                matrix.indptr,
                matrix.indices,
                self.weights,
                slot_of,
                group_of,
                band,
                dealing,
                self.pairs,
                self.starts,
            ),
            bands,
        )

        def work(shift: int, band: int) -> float:
            group = (band + shift) % groups
            return block(
                self.U, self.V, self.users, slots[group], self.pairs, self.starts, group, bands[band], drawing
            )

        return sum(sum(workers.map(partial(work, shift), range(groups))) for shift in range(groups))

    def model(self) -> FactorModel:
        width = self.config.factors
        biases = np.empty(len(self.V), np.float32)
        biases[self.items["item"]] = self.items["bias"]
        users = np.column_stack([self.U[:, :width], np.ones(len(self.U), np.float32)])
        items = np.column_stack([self.V[:, :width], biases])
        return FactorModel(
            "ranking",
            Side(
                self.dataset.users,
                Rows(users),
                self.dataset.by_user.counts,
                Prior.untagged(Rows(users.mean(0, keepdims=True))),
                SampledRule.of(users, items),
            ),
            Side(
                self.dataset.items,
                Rows(items),
                self.item_counts,
                Prior.untagged(Rows(items.mean(0, keepdims=True))),
                SampledRule.of(items, users),
            ),
        )


def _groups(dataset: Dataset) -> int:
    most = min((len(dataset) / 10_000) ** 0.5, len(dataset.items) / 200, len(dataset.users) / SQUAD / 2, 64)
    return 1 << int(np.log2(max(most, 1)))
