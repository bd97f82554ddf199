"""Logistic matrix factorization with sampled negatives (Rendle, Krichene, Zhang and Anderson 2020).

The score s(u, i) is u·vᵢ plus a bias of the user and one of the item. For each positive i, draw
`negative_draws` uniform negatives j, and take a step up

    log sigmoid(s(u, i)) + Σⱼ log(1 − sigmoid(s(u, j))) − ½ λᵤ ‖u‖² − ½ λᵥ (‖vᵢ‖² + Σⱼ ‖vⱼ‖²).

The paper's global bias is part of each user's here, and a positive is stepped on together with its negatives.
`sgd.epochs` describes the step sizes, the penalties and the averaging, which are ours.
"""

from functools import partial

from priora_trainer.contract import Algorithm
from priora_trainer.kernels.sgd import logistic_steps
from priora_trainer.sgd.epochs import SEARCH, WARM_SHARE, SgdConfig, sgd
from priora_trainer.sgd.presets import adapt

_PRESETS = (  # from a faint personal signal to a strong one
    {"negative_draws": 2, "regularization": 0.04, "popularity_weight": 0.45},
    {"negative_draws": 4, "regularization": 0.04, "popularity_weight": 0.3},
    {"negative_draws": 8, "regularization": 0.025, "popularity_weight": 0.05},
    {"negative_draws": 8, "regularization": 0.012, "popularity_weight": 0.0},
)

ALGORITHM = Algorithm(
    name="sgd-mf",
    target="ranking",
    optimises="the chance of telling the items that a user took up from random ones",
    config=SgdConfig,
    epochs=partial(sgd, steps=logistic_steps, biased=True),
    search=SEARCH,
    adapt=partial(adapt, presets=_PRESETS, rate_multiplier=0.4),
    warm_share=WARM_SHARE,
)
