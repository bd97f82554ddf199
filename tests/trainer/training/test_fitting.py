"""The epoch loop, driven by an algorithm whose quality at each epoch is scripted."""

from dataclasses import replace

import numpy as np
import pytest

from priora.data.feedback import FeedbackRules
from priora.errors import TrainingFailed
from priora.scoring.embeddings import Embeddings
from priora_trainer.contract import Algorithm, Config, Epoch
from priora_trainer.evaluation.measure import Lift
from priora_trainer.training.fitting import candidate_configs, fit
from priora_trainer.training.validation import (
    beats_earlier,
    ignore_progress,
    validate,
    validation_split,
)
from tests.trainer.synthetic import planted

SPLIT = validation_split(planted(), FeedbackRules(), "ranking")
GOOD, POOR = (fit(name, SPLIT.train).model for name in ("svd", "popularity"))


def scripted(model_at, loss=1.0, **traits):
    def epochs(dataset, config, run):
        for number in range(1, config.epochs + 1):
            yield Epoch({"loss": loss}, lambda number=number: model_at(number, config))

    return Algorithm("scripted", "ranking", "nothing", Config, epochs, **traits)


def test_a_fit_that_gets_worse_stops_early_and_keeps_its_best():
    algorithm = scripted(lambda epoch, _: GOOD if 3 <= epoch <= 5 else POOR)
    result = fit(algorithm, SPLIT.train, {"epochs": 60}, held_out=SPLIT.known())
    assert result.model.items is GOOD.items and result.config.epochs == 5
    assert len(result.curve) < 40


def test_a_slow_start_is_waited_out():
    algorithm = scripted(lambda epoch, _: GOOD if epoch > 15 else POOR)
    assert fit(algorithm, SPLIT.train, {"epochs": 60}, held_out=SPLIT.known()).model.items is GOOD.items


def test_a_sampler_is_never_stopped_early():
    algorithm = scripted(lambda epoch, _: GOOD if epoch < 5 else POOR, stops_early=False)
    assert fit(algorithm, SPLIT.train, {"epochs": 60}, held_out=SPLIT.known()).config.epochs == 60


def test_a_loss_that_is_not_finite_ends_the_fit_by_name():
    with pytest.raises(TrainingFailed, match="scripted diverged by epoch 1"):
        fit(scripted(lambda *_: GOOD, loss=np.nan), SPLIT.train, {"epochs": 5})


@pytest.mark.parametrize("factor", [np.nan, 1e25])
def test_factors_whose_scores_are_not_finite_are_refused(factor):
    users, items = (replace(s, embeddings=Embeddings(s.factors * factor)) for s in (GOOD.users, GOOD.items))
    with pytest.raises(TrainingFailed, match="diverged"):
        fit(scripted(lambda *_: replace(GOOD, users=users, items=items)), SPLIT.train)


def test_the_user_s_settings_override_every_guess():
    algorithm = scripted(None, adapt=lambda _: [{"epochs": 2, "seed": 1}, {"epochs": 3, "seed": 1}])
    assert candidate_configs(algorithm, SPLIT.train, {"epochs": 7}) == [Config(epochs=7, seed=1)]


def test_validation_takes_the_best_guess_and_survives_one_that_diverges():
    def model_at(_, config):
        return {1: POOR, 3: GOOD}.get(config.seed) or 1 / 0

    algorithm = scripted(model_at, adapt=lambda _: [{"seed": seed} for seed in (1, 2, 3)])
    assert validate(algorithm, SPLIT, {}, 1, ignore_progress).fit.config.seed == 3


def test_a_later_guess_needs_a_larger_lift_the_less_was_held_out():
    assert beats_earlier(Lift(share=0.02, error=0.01))
    assert not beats_earlier(Lift(share=0.004, error=0.01))
    assert not beats_earlier(Lift(share=0.48, error=0.25))
