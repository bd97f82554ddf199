"""Resuming a chain from one of a model's stored draws."""

import numpy as np

from priora.data.arrays import Ints
from priora.data.interactions import Tags
from priora.data.paging import paged_runs
from priora.scoring.factor_model import Side
from priora.scoring.fold_in.gaussian import GaussianRule
from priora_trainer.contract import WarmStart
from priora_trainer.dataset import Dataset
from priora_trainer.gibbs.chain import Chain, ChainSide


def resume(chain: Chain, number: int, start: WarmStart, dataset: Dataset) -> None:
    """Set the chain to the stored draw of this `number`. New users and items start at the prior's mean."""
    model, scale, offset = start.model, chain.scaling.scale, chain.scaling.offset
    assert model.noise is not None
    chain.noise = model.noise / scale
    _restore(chain.users, model.users, number, start.user_rows, dataset.user_tags, scale, offset)
    _restore(chain.items, model.items, number, start.item_rows, dataset.item_tags, 1, 0)


def _restore(
    state: ChainSide, side: Side, number: int, index: Ints, tags: Tags, scale: float, offset: float
) -> None:
    rule, draws = side.rule, side.embeddings.draws
    mean, weights = side.prior.base.draws, side.prior.weights.draws
    assert isinstance(rule, GaussianRule) and draws is not None and mean is not None and weights is not None
    draw, population = -1 - number % len(rule.noises), state.population
    embeddings = np.empty((len(index), state.size), np.float32)
    for rows in paged_runs(embeddings, draws):
        whole = np.where(index[rows, None] < 0, mean[:, draw], draws[index[rows], draw])
        embeddings[rows] = whole[:, rule.columns]
    embeddings[:, state.factors :] -= offset
    embeddings /= scale
    state.restart(embeddings)
    population.precision = rule.precisions[draw] * scale**2
    tag_rows = side.prior.tags.rows(tags.names.take(population.tags))
    known = tag_rows >= 0
    population.weights[known] = weights[tag_rows[known], draw][:, rule.columns] / scale
    population.strengths[known] = len(rule.columns) / population.weight_lengths()[known]
