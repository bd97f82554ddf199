"""What every algorithm promises."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from priora.artifacts.files import save_artifact
from priora.errors import InvalidInput, TrainingFailed
from priora.scoring import prediction
from priora.scoring.embeddings import Embeddings
from priora_trainer.algorithms import NAMES, find
from priora_trainer.training.fitting import configure
from priora_trainer.training.pipeline import train
from tests.trainer.synthetic import GROUPS, all_scores, first, planted, snapshot_of, tagged, trained

PERSONAL = [name for name in NAMES if name != "popularity"]
every_algorithm = pytest.mark.parametrize("name", NAMES)
every_personal_algorithm = pytest.mark.parametrize("name", PERSONAL)

AWKWARD = {
    "one row": ([0], [0], 4),
    "a catalogue of one": (range(5), [0] * 5, [1, 2, 3, 4, 5]),
    "one user": ([0] * 5, range(5), [1, 2, 3, 4, 5]),
    "one user has every item": ([0, 0, 0, 0, 1, 2], [0, 1, 2, 3, 0, 1], [5, 4, 3, 2, 1, 5]),
    "everyone has everything, all rated alike": (np.arange(600) // 20, np.arange(600) % 20, 3),
    "125,000 users by 800,000 items": ([0, 124_999, 124_999, 7], [799_999, 0, 799_999, 3], [1, 2, 3, 4]),
}


@cache
def with_defaults(name):
    snapshot = planted(find(name).target)
    return snapshot, trained(name, snapshot)


def briefly(name, snapshot, **settings):
    return trained(name, snapshot, evaluate=False, **{"epochs": 6, **settings})


def groups(side):
    return np.array([int(identifier[1:]) % GROUPS for identifier in side.ids])


@every_personal_algorithm
def test_defaults_find_the_planted_preferences(name):
    snapshot, result = with_defaults(name)
    scores = all_scores(result.model)
    scores[snapshot.events.user_index, snapshot.events.item_index] = -np.inf
    best = np.argsort(-scores)[:, :2]
    assert (groups(result.model.items)[best] == groups(result.model.users)[:, None]).mean() > 0.95
    assert result.metrics["evaluation"]["lead"]["share"] > 0.3


@every_personal_algorithm
def test_a_new_user_is_folded_in_among_their_group(name):
    model = with_defaults(name)[1].model
    liked = np.flatnonzero(groups(model.items) == 1)[:8]
    value = 4.5 if model.target == "rating" else 1
    user = model.fold_in_user(model.items.observations(liked, np.full(len(liked), value, np.float32)))
    scores = prediction.scores(user, model.items.embeddings)
    scores[liked] = -np.inf
    assert (groups(model.items)[np.argsort(-scores)[:5]] == 1).all()


@every_personal_algorithm
def test_a_new_item_and_a_new_user_are_folded_in_from_their_tags(name):
    model = trained(name, tagged(planted(find(name).target)), evaluate=False, epochs=30).model
    users, items = (
        Embeddings.stack([fold_in(tags=[f"group {n}"]) for n in range(GROUPS)])
        for fold_in in (model.fold_in_user, model.fold_in_item)
    )
    assert ((model.users.factors @ items.factors.T).argmax(axis=1) == groups(model.users)).mean() > 0.95
    assert (
        groups(model.items)[(users.factors @ model.items.factors.T).argmax(axis=1)] == range(GROUPS)
    ).all()


@every_algorithm
def test_preferences_follow_the_scores_and_swap_to_one_minus(name):
    model = with_defaults(name)[1].model
    user, a, b = (
        model.users.embeddings.take(slice(1)),
        *(model.items.embeddings.take(slice(n, n + 40)) for n in (0, 39)),
    )
    forward, backward = prediction.preferences(model, user, a, b), prediction.preferences(model, user, b, a)
    np.testing.assert_allclose(forward + backward, 1)
    assert (np.sign(forward - 0.5) == np.sign(prediction.scores(user, a) - prediction.scores(user, b))).all()
    assert forward.min() > 0 and forward.max() < 1


@every_algorithm
def test_one_seed_gives_one_model_on_any_number_of_threads(name):
    snapshot = planted(find(name).target, users=900, items=300)
    one, three = (all_scores(briefly(name, snapshot, threads=threads).model) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


@every_algorithm
def test_without_evaluation_there_are_exactly_so_many_epochs(name):
    result = briefly(name, planted("rating"), epochs=3)
    assert [point["epoch"] for point in result.metrics["curve"]] == [1, 2, 3]
    assert result.config.epochs == 3


@every_algorithm
def test_awkward_data_gives_a_finite_model(name):
    for case, columns in AWKWARD.items():
        model = trained(name, snapshot_of(*columns), epochs=6).model
        assert np.isfinite(all_scores(model)).all(), case
        assert np.isfinite(
            prediction.preferences(model, model.fold_in_user(), model.fold_in_item(), model.items.embeddings)
        ).all(), case


@every_personal_algorithm
def test_more_factors_than_an_identity_matrix_has_rows_stay_finite(name):
    model = briefly(name, snapshot_of(range(10), range(10), 1), factors=15, epochs=100).model
    assert np.isfinite(all_scores(model)).all()


@every_algorithm
def test_extreme_input_gives_a_named_failure_or_a_finite_model(name):
    snapshot = planted("rating")
    snapshot.events.rating[0] = 1e30
    settings = {"learning_rate": 10} if "learning_rate" in find(name).config.model_fields else {}
    try:
        result = trained(name, snapshot, epochs=10, **settings)
    except (TrainingFailed, InvalidInput) as failure:
        assert name in str(failure)
    else:
        save_artifact(result.artifact(snapshot), Path("saved"))  # refuses any number that is not finite
        assert np.isfinite(all_scores(result.model)).all()


@pytest.mark.parametrize("name", ["bpmf", "pmf"])
def test_a_rating_algorithm_without_ratings_says_what_to_do(name):
    with pytest.raises(TrainingFailed, match="import ratings, or choose a ranking algorithm"):
        trained(name, planted("ranking"))


@pytest.mark.parametrize("name", ["bpmf", "pmf"])
def test_the_scale_of_the_ratings_changes_only_the_scale_of_the_errors(name):
    snapshot, usual = with_defaults(name)
    scaled = trained(
        name, replace(snapshot, events=replace(snapshot.events, rating=snapshot.events.rating * 20))
    )
    errors = [result.metrics["evaluation"]["model"]["rmse"]["value"] for result in (usual, scaled)]
    assert errors[1] == pytest.approx(20 * errors[0], rel=0.02)
    assert np.corrcoef(all_scores(usual.model).ravel(), all_scores(scaled.model).ravel())[0, 1] > 0.995


@every_algorithm
def test_unknown_and_impossible_settings_are_refused_by_name(name):
    with pytest.raises(InvalidInput, match="no setting 'factor'"):
        configure(find(name), {"factor": 8})
    with pytest.raises(InvalidInput, match="epochs"):
        configure(find(name), {"epochs": 0})


@every_algorithm
def test_every_end_of_a_search_range_is_a_valid_setting(name):
    for key, bounds in find(name).search.items():
        for value in bounds.low, bounds.high:
            assert getattr(configure(find(name), {key: value}), key) == value


def test_a_new_process_loads_the_same_scores():
    for name in NAMES:
        snapshot, result = with_defaults(name)
        save_artifact(result.artifact(snapshot), Path(name))
    script = """if True:
        import sys, pathlib, numpy
        from priora.artifacts.files import load_artifact
        for name in sys.argv[1:]:
            model = load_artifact(pathlib.Path(name)).model
            numpy.save(name, model.users.factors @ model.items.factors.T)
    """
    subprocess.run([sys.executable, "-c", script, *NAMES], check=True)
    for name in NAMES:
        np.testing.assert_allclose(
            np.load(f"{name}.npy"), all_scores(with_defaults(name)[1].model), atol=1e-6
        )


def test_no_kernel_indexes_out_of_bounds(request, tmp_path):
    """Numba's cache ignores the flag, so the kernels are compiled afresh."""
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}
    command = [sys.executable, "-m", "pytest", request.path, "-q", "-k", "awkward or identity or threads"]
    result = subprocess.run(command, env=checked, cwd=request.config.rootpath, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@every_personal_algorithm
def test_a_warm_start_keeps_the_quality_in_fewer_epochs_or_says_that_it_was_none(name):
    whole, cold = with_defaults(name)
    older = first(whole, int(0.75 * len(whole.events)))
    live = trained(name, older).artifact(older)
    warm = train(whole, replace(cold.spec, warm_start=True), live=live, threads=1)
    if find(name).warm_share is None:
        assert "no warm start" in warm.metrics["warnings"][0]
    else:
        assert warm.passed and warm.config.epochs < live.config["epochs"] == warm.metrics["cold_epochs"]
        assert (
            warm.metrics["evaluation"]["held_out"]["interactions"]
            < cold.metrics["evaluation"]["held_out"]["interactions"] / 2
        )
        assert warm.metrics["evaluation"]["lead"]["share"] > 0.3
