"""Taking a chain up again from one of a model's stored draws."""

import numpy as np

from priora.data.arrays import Ints
from priora.data.interactions import Tags
from priora.scoring.factor_model import Side
from priora.scoring.fold_in.gaussian import GaussianRule
from priora_trainer.contract import Start
from priora_trainer.dataset import Dataset
from priora_trainer.gibbs.chain import Chain, Half


def resume(chain: Chain, number: int, start: Start, dataset: Dataset) -> None:
    """Each chain, by its `number`, takes another draw. New users and items start at the prior's mean."""
    model, units = start.model, chain.units
    assert model.noise is not None
    chain.noise = model.noise / units.scale
    _restore(chain.users, model.users, number, start.user_rows, dataset.user_tags, units.scale, units.offset)
    _restore(chain.items, model.items, number, start.item_rows, dataset.item_tags, 1, 0)


def _restore(
    half: Half, side: Side, number: int, rows: Ints, tags: Tags, scale: float, offset: float
) -> None:
    rule, draws, mean, weights = (
        side.rule,
        side.embeddings.draws,
        side.prior.base.draws,
        side.prior.weights.draws,
    )
    assert isinstance(rule, GaussianRule) and draws is not None and mean is not None and weights is not None
    draw, population = -1 - number % len(rule.noises), half.population
    half.rows[:] = np.where(rows[:, None] < 0, mean[:, draw], draws[rows, draw])[:, rule.columns]
    half.rows[:, half.factors :] -= offset
    half.rows /= scale
    population.precision = rule.precisions[draw] * scale**2
    tag_rows = side.prior.tags.rows(tags.names.take(population.tags))
    known = tag_rows >= 0
    population.weights[known] = weights[tag_rows[known], draw][:, rule.columns] / scale
    population.strengths[known] = len(rule.columns) / population.weight_lengths()[known]
