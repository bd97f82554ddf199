"""Bayesian personalised ranking (Rendle, Freudenthaler, Gantner and Schmidt-Thieme 2009)."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from priora_trainer.algorithms.algorithm import Algorithm, Epoch, Range, Run
from priora_trainer.algorithms.descent import DescentConfig, descend
from priora_trainer.dataset import Dataset
from priora_trainer.kernels.descent import bpr_block


class BprConfig(DescentConfig):
    negative_draws: int = Field(4, ge=1, le=1000)


def epochs(dataset: Dataset, config: BprConfig, run: Run) -> Iterator[Epoch]:
    return descend(dataset, config, run, bpr_block, config.negative_draws, np.float32(config.bias_penalty))


ALGORITHM = Algorithm(
    name="bpr",
    target="ranking",
    optimises="the chance that an item a user took up ranks above one they did not",
    config=BprConfig,
    epochs=epochs,
    search={
        "learning_rate": Range(0.01, 0.2),
        "regularization": Range(0.001, 0.1),
        "negative_draws": Range(1, 32),
    },
)
