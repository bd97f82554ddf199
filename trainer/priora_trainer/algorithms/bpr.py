"""Bayesian personalised ranking (Rendle, Freudenthaler, Gantner and Schmidt-Thieme 2009).

A user u prefers item i to item j with probability sigmoid(u·vᵢ − u·vⱼ), and is taken to prefer what they have
to what they have not. An epoch visits every positive i once, draws a negative j, and takes a step up

    log sigmoid(u·vᵢ − u·vⱼ) − ½ λᵤ ‖u‖² − ½ λᵥ (‖vᵢ‖² + ‖vⱼ‖²).

The negative is the best-scored of `negative_draws` uniform draws (Zhang et al. 2013); with 1 it is the
paper's. `sgd.epochs` describes the step sizes, the penalties and the averaging, which are ours.
"""

from functools import partial

from priora_trainer.contract import Algorithm
from priora_trainer.kernels.sgd import bpr_steps
from priora_trainer.sgd.epochs import SEARCH, WARM_SHARE, SgdConfig, sgd
from priora_trainer.sgd.presets import adapt

_PRESETS = (  # from a faint personal signal to a strong one
    {"negative_draws": 1, "regularization": 0.04, "popularity_weight": 0.45},
    {"negative_draws": 3, "regularization": 0.04, "popularity_weight": 0.4},
    {"negative_draws": 4, "regularization": 0.03, "popularity_weight": 0.2},
    {"negative_draws": 8, "regularization": 0.02, "popularity_weight": 0.2},
)

ALGORITHM = Algorithm(
    name="bpr",
    target="ranking",
    optimises="the chance that an item a user took up ranks above one they did not",
    config=SgdConfig,
    epochs=partial(sgd, steps=bpr_steps),
    search=SEARCH,
    adapt=partial(adapt, presets=_PRESETS),
    warm_share=WARM_SHARE,
)
