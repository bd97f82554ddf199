"""The promotion gate: which retrains go live, and which are refused."""

from dataclasses import replace

import numpy as np
import pytest

from priora_trainer.algorithms import find
from tests.trainer.synthetic import first, planted, shuffled, snapshot_of, trained

QUICK = {"bpr": {"factors": 8, "epochs": 20}, "bpmf": {"factors": 4, "epochs": 30}}


@pytest.fixture(params=QUICK)
def name(request):
    return request.param


def published(name, snapshot, **settings):
    return trained(name, snapshot, **settings).artifact(snapshot)


def refusal(result):
    assert not result.passed, result.reasons
    return " ".join(result.reasons)


def test_ordinary_retrains_on_small_growing_data_go_live(name):
    whole = planted(find(name).target, users=120)
    live, promoted = None, 0
    for share in np.linspace(0.4, 1, 21):
        snapshot = first(whole, int(share * len(whole.events)))
        result = trained(name, snapshot, live=live, **QUICK[name])
        if result.passed:
            live, promoted = result.artifact(snapshot), promoted + (live is not None)
    assert promoted >= 19


def test_shuffled_data_is_refused(name):
    snapshot = planted(find(name).target)
    live = published(name, snapshot, **QUICK[name])
    assert "may be scrambled" in refusal(trained(name, shuffled(snapshot), live=live, **QUICK[name]))


def test_a_large_shuffled_import_on_top_of_good_data_is_refused(name):
    snapshot = planted(find(name).target, users=600)
    half = len(snapshot.events) // 2
    live = published(name, first(snapshot, half), **QUICK[name])
    assert "may be scrambled" in refusal(trained(name, shuffled(snapshot, half), live=live, **QUICK[name]))


def test_truncated_data_is_refused_even_when_too_little_is_left_to_evaluate(name):
    snapshot = planted(find(name).target)
    live = published(name, snapshot, **QUICK[name])
    for rows in (len(snapshot.events) // 3, 5):
        assert "data has collapsed" in refusal(trained(name, first(snapshot, rows), live=live, **QUICK[name]))


def test_the_live_model_is_compared_only_on_interactions_that_it_has_not_seen():
    snapshot = planted(users=600)
    older = published("svd", first(snapshot, int(0.8 * len(snapshot.events))), factors=4)
    assert "clearly worse than that of the live model" in refusal(trained("popularity", snapshot, live=older))
    on_same_data = refusal(trained("popularity", snapshot, live=published("svd", snapshot, factors=4)))
    assert "live version's settings, fitted on the same data" in on_same_data
    assert "neither has seen" not in on_same_data


def test_a_model_behind_the_baseline_goes_live_only_first_or_after_one_as_poor():
    rng = np.random.default_rng(0)
    snapshot = snapshot_of(*(rng.random((400, 100)) < 1 / np.arange(2, 102) ** 0.7).nonzero())
    memorising = {"factors": 60}
    poor = trained("svd", snapshot, **memorising)
    assert poor.passed and "baseline did clearly better" in poor.metrics["warnings"][0]
    assert trained("svd", snapshot, live=poor.artifact(snapshot), **memorising).passed
    result = trained("svd", snapshot, live=published("popularity", snapshot), **memorising)
    assert "clearly worse than that of the popularity baseline" in refusal(result)


def test_a_change_of_algorithm_on_tiny_data_goes_live():
    snapshot = snapshot_of([0, 0, 1, 2], [0, 1, 1, 0], [5, 3, 4, 1])
    result = trained("popularity", snapshot, live=published("bpmf", snapshot, **QUICK["bpmf"]))
    assert result.passed and "Too little data" in result.reasons[0]


def test_ratings_that_have_gone_missing_count_as_a_collapse():
    snapshot = planted("rating")
    rating = np.where(np.arange(len(snapshot.events)) % 3, np.nan, snapshot.events.rating).astype(np.float32)
    unrated = replace(snapshot, events=replace(snapshot.events, rating=rating))
    live = published("bpmf", snapshot, **QUICK["bpmf"])
    assert "usable pairs" in refusal(trained("bpmf", unrated, live=live, **QUICK["bpmf"]))


def extended(snapshot, user_index, item_index):
    events = snapshot.events
    return snapshot_of([*events.user_index, *user_index], [*events.item_index, *item_index])


def test_an_import_that_spoils_the_older_data_is_refused_and_a_change_of_taste_is_not():
    snapshot, rng = planted(users=400), np.random.default_rng(1)
    live = published("svd", snapshot, factors=4)
    users, items = (
        (np.arange(2_000)[:, None] % 4 == np.arange(80) // 20) & (rng.random((2_000, 80)) < 0.6)
    ).nonzero()
    bots = extended(snapshot, 400 + users, items)  # they have tastes that are easy to predict, and nobody's
    assert "new interactions, on the older ones" in refusal(trained("svd", bots, live=live, factors=4))
    events = planted(users=400, seed=1).events
    changed = extended(snapshot, events.user_index, 80 + (events.item_index + 1) % 80)
    assert trained("svd", changed, live=live, factors=4).passed


def test_ratings_on_another_scale_are_named_and_refused_though_too_many_to_be_outliers():
    snapshot = planted("rating")
    events = snapshot.events
    order = np.argsort(events.user_index >= 210, kind="stable")  # the last 30 users are new
    rating = np.where(events.user_index >= 210, 20 * events.rating, events.rating)
    mixed = snapshot_of(events.user_index[order], events.item_index[order], rating[order])
    live = published("bpmf", first(mixed, int((events.user_index < 210).sum())), **QUICK["bpmf"])
    result = trained("bpmf", mixed, live=live, **QUICK["bpmf"])
    assert "may be on another scale" in refusal(result)
    assert "outside the earlier range" in result.metrics["warnings"][0]


def test_a_copy_of_the_ratings_under_other_item_ids_is_named_and_refused():
    snapshot, settings = planted("rating", users=100), {"factors": 32, "epochs": 60}
    events, live = snapshot.events, published("bpmf", snapshot, **settings)
    items = [*events.item_index, *events.item_index + 80]
    copied = snapshot_of(np.tile(events.user_index, 2), items, np.tile(events.rating, 2))
    result = trained("bpmf", copied, live=live, **settings)
    assert "may be copies" in refusal(result)
    assert "Check that the IDs have not changed" in result.metrics["warnings"][0]
