"""Geweke's (2004) test of the whole sweep.

Parameters drawn from the prior, and ratings drawn from them, are a draw from the posterior. A right sampler
therefore leaves the parameters distributed as the prior. Many short runs are used instead of one long one,
so that the standard errors are exact however slowly the chain mixes.
"""

import numpy as np
import pytest
from scipy import stats

from priora.data.interactions import Tags
from priora_trainer.algorithms.bpmf import sweep
from priora_trainer.blocks import Blocks
from priora_trainer.dataset import Matrix
from priora_trainer.execution.threads import start_workers
from priora_trainer.gibbs import chain as chain_module
from priora_trainer.gibbs import population, scales
from priora_trainer.gibbs.chain import Chain, ChainSide, RatingScale
from priora_trainer.gibbs.population import SLOPE_STRENGTH, STRENGTH_SHAPE, Hyperprior, Population
from priora_trainer.gibbs.scales import InverseWishart, Lkj, Spherical

FACTORS, RUNS, SWEEPS, NOISE_SCALE = 2, 700, 3, 3.0
RATED = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]], bool)
TAGS = [["a"], ["a", "b"], []]
SHARES = np.array([[1, 0], [0.5**0.5, 0.5**0.5], [0, 0]])
ACTIVITY = np.float32([2, 1, -3])
WISHART_SCALES = np.array([0.5, 0.5, 2])
LARGEST_Z = 4


def inverse_wishart(size, rng):
    return stats.invwishart.rvs(size + 1, np.eye(size), random_state=rng)


def firm_inverse_wishart(size, rng):
    return stats.invwishart.rvs(size + 3, np.diag(WISHART_SCALES), random_state=rng)


def spherical(size, rng):
    return np.diag(np.repeat(rng.standard_cauchy(2) ** 2, FACTORS)[:size])


def lkj(size, rng):
    # The correlations of a Wishart matrix with 2η + size − 1 degrees of freedom are LKJ(η); here η = 2.
    correlations = np.corrcoef(rng.standard_normal((size, size + 4)))
    deviations = np.abs(rng.standard_cauchy(size))
    return correlations * np.outer(deviations, deviations)


MODELS = {
    "plain bpmf": (InverseWishart(), inverse_wishart, {"mean"}),
    "bpmf": (InverseWishart(3, WISHART_SCALES), firm_inverse_wishart, {"mean", "bias", "tags"}),
    "plain pmf": (Spherical(FACTORS, scale=1), spherical, set()),
    "pmf": (Spherical(FACTORS, scale=1), spherical, {"mean", "bias"}),
    "lkj": (Lkj(scale=1), lkj, {"mean", "bias"}),
}


def draw_from_prior(side, draw_covariance, parts, rng):
    own, size = side.population, side.size
    covariance = draw_covariance(size, rng)
    root = np.linalg.cholesky(covariance).T
    own.precision = np.linalg.inv(covariance)
    own.mean = ("mean" in parts) * rng.standard_normal(size) @ root
    own.slope = ("mean" in parts) * rng.standard_normal(size) @ root / np.sqrt(SLOPE_STRENGTH)
    own.strengths[:] = rng.gamma(STRENGTH_SHAPE, 1 / rng.exponential(), len(own.tags))
    own.weights[:] = rng.standard_normal(own.weights.shape) @ root / np.sqrt(own.strengths)[:, None]
    side.restart(prior_means(side) + rng.standard_normal((len(RATED), size)) @ root)


def prior_means(side):
    own = side.population
    return own.mean + np.outer(ACTIVITY, own.slope) + SHARES[:, : len(own.tags)] @ own.weights


def products(chain):
    users, items = chain.users.rows, chain.items.rows  # with no bias, that column is padding
    return users[:, :FACTORS] @ items[:, :FACTORS].T + users[:, FACTORS, None] + items[:, FACTORS]


def summary(chain, ratings):
    figures = [
        chain.noise,
        np.sum((ratings - products(chain))[RATED] ** 2) / chain.noise**2,
        products(chain)[0, 0],
    ]
    for side in chain.users, chain.items:
        own, deviations = side.population, side.rows[:, : side.size] - prior_means(side)
        covariance = np.linalg.inv(own.precision)
        figures += [*covariance.diagonal(), covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])]
        figures += [np.sum(deviations @ own.precision * deviations), own.mean @ own.precision @ own.mean]
        figures += [own.slope @ own.precision @ own.slope]
        figures += [*own.strengths, *(np.vecdot(own.weights @ own.precision, own.weights) * own.strengths)]
    return figures


def largest_shift(model):
    """How far any figure's location or spread moves in a few sweeps, in standard errors."""
    covariance, draw_covariance, parts = MODELS[model]
    rng, size = np.random.default_rng(0), FACTORS + ("bias" in parts)
    matrices = Matrix.of(RATED), Matrix.of(RATED.T)
    tags = Tags.of(TAGS) if "tags" in parts else Tags.none(len(RATED))
    hyperprior = Hyperprior(covariance, "mean" in parts)
    activity, pairs = ("mean" in parts) * ACTIVITY, []
    with start_workers(1) as workers:
        sides = [
            ChainSide(
                Blocks.of(m, workers), Population(hyperprior, size, tags, activity), np.ones(FACTORS), rng
            )
            for m in matrices
        ]
        chain = Chain(*sides, RatingScale(0, 1, 1e-3), RATED.sum(), rng, NOISE_SCALE)
        while len(pairs) < RUNS:
            for side in sides:
                draw_from_prior(side, draw_covariance, parts, rng)
            chain.noise = NOISE_SCALE * abs(rng.standard_cauchy())
            ratings = products(chain) + chain.noise * rng.standard_normal(RATED.shape)
            # Cauchy tails reach past float32. Choosing by the ratings alone leaves the posterior as it is.
            if np.abs(ratings[RATED]).max() > 30:
                continue
            matrices[0].values[:], matrices[1].values[:] = ratings[RATED], ratings.T[RATED.T]
            before = summary(chain, ratings)
            for _ in range(SWEEPS):
                sweep(chain)
            pairs.append([before, summary(chain, ratings)])
    ranks = stats.rankdata(np.reshape(pairs, (2 * RUNS, -1)), axis=0).reshape(RUNS, 2, -1) / (2 * RUNS)
    moves = np.diff(np.concatenate([ranks, np.abs(ranks - 0.5)], axis=2), axis=1)[:, 0]
    return np.max(np.abs(moves.mean(axis=0)) / (moves.std(axis=0) / np.sqrt(RUNS) + 1e-12))


@pytest.mark.parametrize("model", MODELS)
def test_a_sweep_keeps_the_joint_distribution(model):
    assert largest_shift(model) < LARGEST_Z


@pytest.mark.parametrize(
    ("model", "owner", "name", "argument"),
    [
        ("plain bpmf", InverseWishart, "draw", 3),  # one degree of freedom too many
        ("plain pmf", chain_module, "draw_variance", 2),  # one rating too many
        ("lkj", scales, "_slice_step", 1),  # a Jacobian left out
        ("bpmf", population, "draw_tag_weights", 3),  # tags shrunk too hard
    ],
)
def test_a_planted_error_of_one_is_caught(monkeypatch, model, owner, name, argument):
    right = getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda *given: right(*given[:argument], given[argument] + 1, *given[argument + 1 :])
    )
    assert largest_shift(model) > LARGEST_Z
