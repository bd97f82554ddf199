"""Priora's algorithms, given the same arrays as the peers."""

from collections import deque
from time import perf_counter
from typing import Any

import numpy as np

from priora.data.interactions import Tags
from priora.data.vocabulary import Vocabulary
from priora.scoring.factor_model import FactorModel
from priora_trainer import algorithms
from priora_trainer.contract import Run
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.execution.threads import start_workers


def fit(arrays: dict[str, Any], threads: int, algorithm: str, **settings: Any) -> dict[str, Any]:
    """Fit one of Priora's algorithms. The time counts set-up and the model, but not loading compiled code."""
    matrix = Matrix(arrays["indptr"], arrays["indices"], arrays["values"], int(arrays["columns"]))
    corner = Matrix(np.arange(3), np.arange(2, dtype=np.int32), np.array([1, 2], np.float32), 2)
    fitted(_numbered(corner), threads, algorithm, settings | {"epochs": 2})
    dataset = _numbered(matrix)
    start = perf_counter()
    model = fitted(dataset, threads, algorithm, settings)
    return {
        "seconds": perf_counter() - start,
        "users": model.users.factors,
        "items": model.items.factors,
    }


def fitted(dataset: Dataset, threads: int, name: str, settings: dict[str, Any]) -> FactorModel:
    algorithm = algorithms.find(name)
    config = algorithm.config(**{**algorithm.adapt(dataset)[0], **settings})
    with start_workers(threads) as workers:
        epochs = algorithm.epochs(dataset, config, Run(workers))
        return deque((next(epochs) for _ in range(config.epochs)), maxlen=1)[0].model()


def _numbered(matrix: Matrix) -> Dataset:
    users, items = (Vocabulary.of(map(str, range(size))) for size in (len(matrix), matrix.columns))
    return Dataset(users, items, matrix, Tags.none(len(users)), Tags.none(len(items)))
