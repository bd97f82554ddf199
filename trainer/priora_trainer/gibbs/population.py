"""The Gaussian that one side's rows come from.

    row ~ Normal(μ + Σ βₜ / √k, Σ) over its k tags,    μ ~ Normal(0, Σ),    βₜ ~ Normal(0, Σ / λₜ).

The tags' part is Macau (Simm et al. 2015). It departs from that in two ways. Tags are drawn one at a time, so
that a sweep is one pass over them and solves no system. And each has a strength λₜ of its own, from a shared
gamma prior, so that thousands of idle words do not drown a few telling genres.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from priora.data.arrays import Floats
from priora.data.interactions import Tags
from priora_trainer.features.tag_shares import tag_shares
from priora_trainer.gibbs.scales import Covariance
from priora_trainer.kernels.normals import standard_normals
from priora_trainer.kernels.tag_weights import draw_tag_weights
from priora_trainer.kernels.vectors import aligned_zeros, padded

# λₜ ~ Gamma(shape, rate), and the rate ~ Gamma(1, 1).
STRENGTH_SHAPE = 2.0
_FIRST_STRENGTH = 20.0


@dataclass(frozen=True)
class Hyperprior:
    covariance: Covariance
    has_mean: bool  # otherwise μ is 0


class Population:
    def __init__(self, hyperprior: Hyperprior, size: int, tags: Tags) -> None:
        self._covariance, self._has_mean = hyperprior.covariance, hyperprior.has_mean
        self.mean: Floats = np.zeros(size)
        self.precision: Floats = np.eye(size)

        self.tags, by_row = tag_shares(tags)
        self._shares, self._by_tag = by_row.to_scipy(), by_row.transposed()
        self._weights = aligned_zeros(len(self.tags), padded(size))
        self.weights = self._weights[:, :size]
        self.strengths: Floats = np.full(len(self.tags), _FIRST_STRENGTH, np.float32)
        self.shifts: Floats = np.zeros((len(by_row), size), np.float32)  # each row's precision × prior mean

    def draw(self, rows: Floats, rng: Generator) -> None:
        """Draw everything above given the rows, whose width is padded."""
        size = len(self.mean)
        residuals = rows - self._shares @ self._weights if len(self.tags) else rows
        self._draw_mean_and_precision(residuals[:, :size], rng)
        if len(self.tags):
            residuals[:, :size] -= self.mean.astype(np.float32)
            self._draw_tags(residuals, rng)
            self.shifts = (rows - residuals)[:, :size] @ self.precision.astype(np.float32)
        else:
            self.shifts = np.broadcast_to((self.precision @ self.mean).astype(np.float32), self.shifts.shape)

    def _draw_mean_and_precision(self, rows: Floats, rng: Generator) -> None:
        weights = self.weights * np.sqrt(self.strengths)[:, None]
        scatter = (rows.T @ rows + weights.T @ weights).astype(np.float64)
        # The mean's prior counts as one more row, at zero.
        pooled = len(rows) + 1
        centre = self._has_mean * (np.ones(len(rows), np.float32) @ rows).astype(np.float64) / pooled
        scatter -= pooled * np.outer(centre, centre)
        self.precision = self._covariance.draw(self.precision, scatter, len(rows) + len(weights), rng)
        if self._has_mean:
            self.mean = centre + rng.standard_normal(len(centre)) @ self._root() / np.sqrt(pooled)

    def _draw_tags(self, residuals: Floats, rng: Generator) -> None:
        count, size = self.weights.shape
        root = np.zeros((size, residuals.shape[1]), np.float32)
        root[:, :size] = self._root()
        noise = standard_normals(rng, count, size) @ root
        cells = self._by_tag
        draw_tag_weights(
            cells.indptr, cells.indices, cells.values, self.strengths, noise, self._weights, residuals
        )

        rate = rng.standard_gamma(1 + STRENGTH_SHAPE * count) / (1 + self.strengths.sum())
        gammas = rng.standard_gamma(STRENGTH_SHAPE + size / 2, count, np.float32)
        self.strengths = gammas / (float(rate) + self.weight_lengths() / 2)

    def mean_among(self, rows: Floats, weights: Floats) -> Floats:
        """What μ would be if each row counted by its weight. The weights sum to 1."""
        return weights @ rows - (self._shares.T @ weights) @ self.weights if self._has_mean else self.mean

    def weight_lengths(self) -> Floats:
        """Each tag's βᵀΣ⁻¹β."""
        lengths: Floats = np.vecdot(self.weights @ self.precision.astype(np.float32), self.weights)
        return lengths

    def _root(self) -> Floats:
        """Standard normal rows times this have the covariance Σ."""
        return np.linalg.inv(np.linalg.cholesky(self.precision))
