"""Applying a training set's dislikes to the users of a fitted model, as fold-in would."""

from dataclasses import replace

import numpy as np

from priora.scoring.dislikes import avoid_dislikes, can_avoid_dislikes
from priora.scoring.embeddings import Embeddings
from priora.scoring.factor_model import FactorModel
from priora_trainer.dataset import Dataset


def with_dislikes(model: FactorModel, dataset: Dataset) -> FactorModel:
    """The model with each user moved away from their dislikes. Without any, it is the same model."""
    if dataset.dislikes is None or not can_avoid_dislikes(model):
        return model
    rows = np.flatnonzero(dataset.dislikes.counts)
    dislikes, factors = dataset.dislikes.take(rows), model.users.factors.copy()
    means = dislikes.to_scipy() @ model.items.factors / dislikes.counts[:, None].astype(np.float32)
    factors[rows] = avoid_dislikes(model, factors[rows], means, dislikes.counts, model.users.counts[rows])
    return replace(model, users=replace(model.users, embeddings=Embeddings(factors)))
