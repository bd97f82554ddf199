"""Fold-in for the models that are trained against sampled negatives."""

from dataclasses import dataclass

import numpy as np

from priora.model.arrays import Floats
from priora.model.rows import Evidence, Rows


@dataclass(frozen=True, eq=False)
class SampledRule:
    centre: Floats
    mapping: Floats

    @classmethod
    def of(cls, own: Floats, others: Floats) -> "SampledRule":
        covariance = np.cov(others[:5000].T, ddof=0)
        mapping = np.linalg.inv(covariance + (np.trace(covariance) / 10 + 1e-6) * np.eye(len(covariance)))
        mapping[:, own.std(axis=0) == 0] = 0
        return cls(others.mean(axis=0), mapping.astype(np.float32))

    def fold_in(self, evidence: Evidence, prior_mean: Rows, others: Rows) -> Rows:
        pull = (evidence.rows.factors - self.centre).sum(axis=0) / np.float32(len(evidence.values) + 1)
        return Rows(prior_mean.factors + 3 * pull @ self.mapping)
