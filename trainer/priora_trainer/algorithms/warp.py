"""Weighted approximate-rank pairwise loss (Weston, Bengio and Usunier 2011).

For each positive i, draw negatives until one, j, scores within 1 of it, or `negative_draws` have not. If that
took n draws, about one in n of the M items outranks i, so take a step down

    log(1 + M/n) / log(1 + M) × (1 − u·vᵢ + u·vⱼ) + ½ λᵤ ‖u‖² + ½ λᵥ (‖vᵢ‖² + ‖vⱼ‖²).

The paper's weight is the harmonic number of M/n; ours is its logarithm, scaled to at most 1 so that one
learning rate suits any catalogue. The paper bounds the embeddings' norms; we penalise them (`sgd.epochs`).
"""

from functools import partial

from priora_trainer.contract import Algorithm
from priora_trainer.kernels.sgd import warp_steps
from priora_trainer.sgd.epochs import SEARCH, WARM_SHARE, SgdConfig, sgd
from priora_trainer.sgd.presets import adapt

_PRESETS = (  # from a faint personal signal to a strong one
    {"negative_draws": 2, "regularization": 0.12, "popularity_weight": 0.3},
    {"negative_draws": 5, "regularization": 0.12, "popularity_weight": 0.1},
    {"negative_draws": 10, "regularization": 0.09, "popularity_weight": 0.05},
    {"negative_draws": 20, "regularization": 0.06, "popularity_weight": 0.05},
)

ALGORITHM = Algorithm(
    name="warp",
    target="ranking",
    optimises="how near the top of their list the items that a user took up are",
    config=SgdConfig,
    epochs=partial(sgd, steps=warp_steps),
    search=SEARCH,
    adapt=partial(adapt, presets=_PRESETS, rate_multiplier=0.5),
    warm_share=WARM_SHARE,
)
