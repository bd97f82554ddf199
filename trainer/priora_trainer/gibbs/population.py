"""The Gaussian that one side's embeddings come from.

    u ~ Normal(μ + aγ + Σ βₜ / √k, Σ) over its k tags,
    μ ~ Normal(0, Σ),    γ ~ Normal(0, Σ / 5),    βₜ ~ Normal(0, Σ / λₜ).

The activity a is the standardised log of the number of u's ratings. Ratings are not missing at random: an
item that few have rated is mostly worse liked, and on sparse data that is much of what is known about it.

The tags' part is Macau (Simm et al. 2015). It departs from that in two ways. Tags are drawn one at a time, so
that a sweep is one pass over them and solves no system. And each has a strength λₜ of its own, from a shared
gamma prior, so that thousands of uninformative words do not drown a few informative genres.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from priora.data.arrays import Floats, Ints
from priora.data.interactions import Tags
from priora_trainer.execution.arrays import aligned_zeros, padded
from priora_trainer.execution.partitions import Parts, concatenated, total
from priora_trainer.features.tag_matrix import tag_matrix
from priora_trainer.gibbs.scales import Covariance
from priora_trainer.kernels.randomness import standard_normals
from priora_trainer.kernels.tag_weights import draw_tag_weights

# λₜ ~ Gamma(shape, rate), and the rate ~ Gamma(1, 1).
STRENGTH_SHAPE = 2.0
_INITIAL_STRENGTH = 20.0
SLOPE_STRENGTH = 5.0


@dataclass(frozen=True)
class Hyperprior:
    """The prior on a population's covariance Σ and mean μ."""

    covariance: Covariance
    has_mean: bool  # otherwise μ and γ are 0


def activity_of(counts: Ints) -> Floats:
    """The logs of the counts, centred. Their variance is near 1 unless the counts hardly differ."""
    logs = np.log(np.maximum(counts, 1))
    activity: Floats = ((logs - logs.mean()) / max(logs.std(), 0.5)).astype(np.float32)
    return activity


class Population:
    """One side's μ, slope γ, Σ⁻¹, tag weights β and tag strengths λ in the current state of a chain."""

    def __init__(self, hyperprior: Hyperprior, size: int, tags: Tags, activity: Floats) -> None:
        """`activity` has a number for each embedding, and they sum to 0."""
        self.covariance, self._has_mean = hyperprior.covariance, hyperprior.has_mean
        self.design = np.column_stack([np.full_like(activity, hyperprior.has_mean), activity])
        self._activity_squares = float(np.square(activity).sum(dtype=np.float64))
        self.mean: Floats = np.zeros(size)
        self.slope: Floats = np.zeros(size)
        self.precision: Floats = np.eye(size)

        self.tags, by_row = tag_matrix(tags)
        self.features, self._by_tag = by_row.to_scipy(), by_row.transposed()
        self._weights = aligned_zeros(len(self.tags), padded(size))
        self.weights = self._weights[:, :size]
        self.strengths: Floats = np.full(len(self.tags), _INITIAL_STRENGTH, np.float32)

    def draw(self, embeddings: Parts[Floats], design: Parts[Floats], rng: Generator) -> None:
        """Draw the whole population given the side's embeddings, whose width is padded, and its `design`."""
        size = len(self.mean)
        if not len(self.tags):
            self._draw_mean_and_precision(total(_products, embeddings, design, size), rng)
            return
        # Each tag's draw needs those before it, so one process makes them all.
        residuals = concatenated(embeddings) - self.features @ self._weights
        self._draw_mean_and_precision(_products(residuals, self.design, size), rng)
        residuals[:, :size] -= self.design @ np.array([self.mean, self.slope], np.float32)
        self._draw_tags(residuals, rng)

    def shifts(self) -> Callable[[Floats, Any], Floats]:
        """A function from rows of `design` and of `features` to the precision times their prior means."""
        of_trend = (np.array([self.mean, self.slope]) @ self.precision).astype(np.float32)
        of_tags = self.weights @ self.precision.astype(np.float32)
        if len(of_tags):
            return lambda design, features: design @ of_trend + features @ of_tags
        return lambda design, features: design @ of_trend

    def _draw_mean_and_precision(self, products: Floats, rng: Generator) -> None:
        count, weights = len(self.design), self.weights * np.sqrt(self.strengths)[:, None]
        squares, sums = np.split(products, [len(self.mean)])
        scatter = (squares + weights.T @ weights).astype(np.float64)
        # μ and γ are a regression on orthogonal columns. Their priors count as more embeddings, at zero.
        pooled = np.array([[count + 1], [self._activity_squares + SLOPE_STRENGTH]])
        centres = sums / pooled
        scatter -= centres.T @ (pooled * centres)
        self.precision = self.covariance.draw(self.precision, scatter, count + len(weights), rng)
        if self._has_mean:
            spreads = rng.standard_normal(centres.shape) @ self._root() / np.sqrt(pooled)
            self.mean, self.slope = centres + spreads

    def _draw_tags(self, residuals: Floats, rng: Generator) -> None:
        count, size = self.weights.shape
        root = np.zeros((size, residuals.shape[1]), np.float32)
        root[:, :size] = self._root()
        noise = standard_normals(rng, count, size) @ root
        tags = self._by_tag.indptr, self._by_tag.indices, self._by_tag.values
        draw_tag_weights(*tags, self.strengths, noise, self._weights, residuals)

        rate = rng.standard_gamma(1 + STRENGTH_SHAPE * count) / (1 + self.strengths.sum())
        gammas = rng.standard_gamma(STRENGTH_SHAPE + size / 2, count, np.float32)
        self.strengths = gammas / (float(rate) + self.weight_lengths() / 2)

    def weighted_mean(self, average: Floats, weights: Floats) -> Floats:
        """What μ would be if each embedding counted by its weight, given their `average` by those weights."""
        from_tags = (self.features.T @ weights) @ self.weights
        return average[: len(self.mean)] - from_tags if self._has_mean else self.mean

    def marginal_precision(self) -> Floats:
        """The precision of an embedding whose activity is not known: (Σ + var(a) γγᵀ)⁻¹."""
        slope = self.slope * np.sqrt(self._activity_squares / len(self.design))
        pulled = self.precision @ slope
        marginal: Floats = self.precision - np.outer(pulled, pulled) / (1 + slope @ pulled)
        return marginal

    def weight_lengths(self) -> Floats:
        """Each tag's βᵀΣ⁻¹β."""
        lengths: Floats = np.vecdot(self.weights @ self.precision.astype(np.float32), self.weights)
        return lengths

    def _root(self) -> Floats:
        """A square root of Σ: standard normal rows times it have that covariance."""
        return np.linalg.inv(np.linalg.cholesky(self.precision))


def _products(residuals: Floats, design: Floats, size: int) -> Floats:
    """RᵀR above DᵀR, for the design D and the residuals R without their padding."""
    used = residuals[:, :size]
    return np.vstack([used.T @ used, design.T @ used])
