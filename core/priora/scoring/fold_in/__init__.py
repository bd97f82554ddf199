"""Rules that place a user or an item from its feedback, with the other side held fixed.

Each is a frozen dataclass of numbers and arrays, saved with the model, with one method:

    fold_in(evidence: Evidence, prior_mean: Rows, others: Rows) -> Rows

`others` is the whole other side, and the result is one row. The same input gives the same row on every
worker. With no evidence the result is the prior's guess, with the prior's spread in its draws.
"""

from typing import TypeAlias

from priora.scoring.fold_in.gaussian import GaussianRule
from priora.scoring.fold_in.least_squares import LeastSquaresRule
from priora.scoring.fold_in.sampled import SampledRule

FoldInRule: TypeAlias = GaussianRule | LeastSquaresRule | SampledRule
