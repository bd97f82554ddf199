"""Splits, metrics, baselines and calibration, against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

from benchmarks.matrices import dataset_of, held_out_of
from priora.clock import NO_TIME
from priora.data.feedback import EventType, FeedbackRules
from priora.errors import InvalidInput
from priora.scoring.embeddings import Embeddings
from priora_trainer.algorithms import find
from priora_trainer.algorithms.popularity import popularity
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.evaluation.baseline import baseline
from priora_trainer.evaluation.calibration import calibrated, reliability
from priora_trainer.evaluation.measure import Measure
from priora_trainer.evaluation.metrics import rating_metrics
from priora_trainer.evaluation.ranking import Ranking
from priora_trainer.evaluation.scorecard import headline
from priora_trainer.evaluation.split import Split
from priora_trainer.evaluation.splitters import hold_out, hold_out_recent_sample
from priora_trainer.training.comparison import compare
from priora_trainer.training.spec import TrainingSpec
from priora_trainer.training.validation import validation_split
from tests.trainer.synthetic import all_scores, planted, snapshot_of, tagged, trained

RULES = FeedbackRules()


def values(measures):
    return {name: measure.value for name, measure in measures.items()}


def pairs(events):
    return set(zip(events.user_index.tolist(), events.item_index.tolist(), strict=True))


def ranking_of(users, items, relevant, seen, k=10):
    """The ranking for the users who have a held-out item, and all its means."""
    tested = Matrix.of(relevant).counts > 0
    ranking = Ranking(held_out_of(dataset_of(seen), relevant), users[tested], items, k)
    return ranking, values({**ranking.metrics(), "auc": ranking.auc()})


def test_one_relevant_item_ranked_first():
    scores = -np.arange(30, dtype=np.float32)[:, None]
    relevant, seen = sparse.eye(1, 30, format="csr"), sparse.csr_matrix((1, 30))
    _, found = ranking_of(np.ones((1, 1), np.float32), scores, relevant, seen)
    assert found == {"precision": 0.1, "recall": 1, "ndcg": 1, "map": 1, "hit_rate": 1, "auc": 1}


@given(st.integers(0, 2**32), st.integers(1, 15))
def test_ranking_metrics_equal_their_definitions(seed, k):
    rng = np.random.default_rng(seed)
    users, items = (rng.integers(-2, 3, (rows, 2)).astype(np.float32) for rows in (6, 12))  # with ties
    role = rng.integers(3, size=(6, 12))
    role[0, 0], role[:, 1] = 1, 0
    expected, listed = [], set()
    for scores, roles in zip(users @ items.T, role, strict=True):
        if wanted := (roles == 1).sum():
            top = sorted(np.flatnonzero(roles != 2), key=lambda item: -scores[item])[:k]
            listed.update(top)
            ranks = [rank for rank, item in enumerate(top, 1) if roles[item] == 1]
            ideal = sum(1 / np.log2(rank + 2) for rank in range(min(k, wanted)))
            expected.append([
                sum(1 / np.log2(rank + 1) for rank in ranks) / ideal,
                len(ranks) / wanted,
                len(ranks) / k,
                sum(hit / rank for hit, rank in enumerate(ranks, 1)) / min(k, wanted),
                bool(ranks),
                np.mean([(a > b) + (a == b) / 2 for a in scores[roles == 1] for b in scores[roles == 0]]),
            ])  # fmt: skip
    ranking, found = ranking_of(users, items, role == 1, role == 2, k)
    np.testing.assert_allclose(list(found.values()), np.mean(expected, axis=0))
    assert ranking.catalogue_coverage() == len(listed) / 12


def test_rating_metrics_weigh_every_rating_alike():
    measures = rating_metrics(
        np.array([3.0, 3, 3]), np.array([3.0, 6, 7]), np.array([0, 0, 5]), np.full(3, 3.5)
    )
    assert values(measures) == pytest.approx(
        {"rmse": (25 / 3) ** 0.5, "mae": 7 / 3, "interval_coverage": 2 / 3}
    )


def test_a_bootstrap_interval_matches_the_standard_error_of_a_mean():
    lower, upper = Measure.per_user(np.random.default_rng(0).normal(5, 2, 2500)).interval()
    assert (upper - lower) / 2 == pytest.approx(1.96 * 2 / 50, rel=0.15)


def test_a_file_sorted_by_user_with_no_times_is_split_at_random():
    events = snapshot_of(np.arange(4000) // 20, np.arange(4000) % 20).events
    is_test = hold_out_recent_sample(events, np.ones(len(events), bool), 1000, np.random.default_rng(0))
    assert set(np.bincount(events.user_index[is_test])) == {2}
    assert np.bincount(events.item_index[is_test]).max() < 40
    assert hold_out(events, "recent")[1] == "random"


def test_the_latest_new_pairs_are_held_out_with_their_repeats_and_untimed_rows_never():
    items, times = [0, 1, 2, 3, 3, 0, 4], [10, 20, 30, 40, 50, 60, NO_TIME]
    is_test, _ = hold_out(snapshot_of([0] * 7, items, timestamp=times).events, "leave-last-out")
    assert np.flatnonzero(is_test).tolist() == [3, 4]


@given(st.integers(0, 2**32), st.sampled_from(["recent", "random", "leave-last-out"]))
def test_no_pair_is_on_both_sides_and_every_user_keeps_one(seed, kind):
    columns = np.random.default_rng(seed).integers(8, size=(3, 60))
    events = snapshot_of(columns[0], columns[1], timestamp=columns[2]).events
    is_test, _ = hold_out(events, kind, 0.5, seed)
    assert is_test.any() and not pairs(events.take(is_test)) & pairs(events.take(~is_test))
    assert set(events.user_index[~is_test]) == set(events.user_index)


def test_a_time_split_keeps_a_moment_together_and_needs_times():
    times = [1, 2, 3, 3, 3, NO_TIME]
    is_test, _ = hold_out(snapshot_of(range(6), range(6), timestamp=times).events, "time", 0.2)
    assert np.flatnonzero(is_test).tolist() == [2, 3, 4]
    with pytest.raises(InvalidInput, match="needs interactions with different timestamps"):
        hold_out(planted().events, "time")


def test_a_sample_of_users_takes_in_those_who_are_favoured():
    events = planted().events
    is_test = hold_out_recent_sample(
        events, np.ones(len(events), bool), 20, np.random.default_rng(0), favoured=events.user_index < 12
    )
    sampled = np.unique(events.user_index[is_test])
    assert len(sampled) == 20 and (sampled < 12).sum() >= 10


def test_ratings_are_held_out_even_when_all_the_latest_events_are_clicks():
    rows = np.arange(4000)
    snapshot = snapshot_of(
        rows % 100, rows // 100 + rows % 7, np.where(rows < 1000, 3, np.nan), timestamp=rows
    )
    split = validation_split(snapshot, RULES, "rating")
    assert np.flatnonzero(split.is_test).tolist() == list(range(900, 1000))


def test_a_user_and_an_item_only_in_the_test_part_are_counted_and_reported():
    users, items = [0, 0, 1, 1, 0, 0, 2, 1], [0, 1, 1, 2, 2, 3, 0, 1]  # the last is a repeat
    snapshot = snapshot_of(users, items, timestamp=range(8))
    result = compare(
        snapshot, hold_out(snapshot.events, "time", 0.5)[0], [TrainingSpec(find("popularity"), RULES)]
    )
    assert (result["new_users"], result["new_items"]) == (1, 1)
    assert {table["group"]: table["interactions"] for table in result["tables"]} == {
        "known": 1,
        "new_users": 1,
        "new_items": 1,
    }


def test_new_items_and_users_are_scored_from_their_tags_and_by_chance_without_them():
    snapshot = planted("rating")
    events = snapshot.events
    is_test = (events.item_index >= 64) | (events.user_index >= 200)

    def errors(snapshot):
        tables = compare(
            snapshot, is_test, [TrainingSpec(find("bpmf"), RULES, {"factors": 6, "epochs": 60})]
        )["tables"]
        return {t["group"]: t["metrics"]["bpmf"]["rmse"]["value"] for t in tables if t["target"] == "rating"}

    with_tags, without = errors(tagged(snapshot)), errors(snapshot)
    assert all(with_tags[group] < 0.6 < 0.9 < without[group] for group in ("new_users", "new_items"))


def test_a_repeat_is_tested_apart_and_only_while_its_item_can_be_listed():
    past = [(0, "view"), (1, "view"), (2, "view"), (2, "buy"), (3, "view"), (3, "no"), (4, "view")]
    test = [(0, "view"), (1, "buy"), (2, "view"), (3, "view"), (5, "view")]
    rows = [(1, item, "buy") for item in range(6)] + [(0, *row) for row in past + test]
    users, items, events = zip(*rows, strict=True)
    snapshot, names = snapshot_of(users, items), ["view", "buy", "no"]
    named = replace(snapshot.events, event_index=np.array([*map(names.index, events)]), event_names=names)
    rules = FeedbackRules({"view": EventType(repeatable=True), "no": EventType(dislike=True)})
    is_test = np.arange(len(rows)) >= len(rows) - len(test)
    split = Split(replace(snapshot, events=named), rules, "ranking", is_test)
    repeats, known = split.repeats(), split.known()
    assert (repeats.feedback.indices.tolist(), repeats.seen.indices.tolist()) == ([0, 1], [2, 3])
    assert (known.feedback.indices.tolist(), known.seen.indices.tolist()) == ([5], [0, 1, 2, 3, 4])


def test_a_rating_of_zero_is_tested_like_any_other():
    snapshot = snapshot_of([0, 1, 0], [0, 1, 1], [1, 1, 0])
    assert Split(snapshot, RULES, "rating", np.arange(3) == 2).known().feedback.values.tolist() == [0]


def test_a_model_is_matched_to_held_out_data_by_id():
    snapshot = planted()
    split = Split(snapshot, RULES, "ranking", hold_out(snapshot.events, "random")[0])
    model, held_out = trained("svd", snapshot, evaluate=False).model, split.known()
    backwards = np.arange(len(model.items.ids))[::-1]
    items = replace(
        model.items, ids=model.items.ids.take(backwards), embeddings=model.items.embeddings.take(backwards)
    )
    assert headline(replace(model, items=items), held_out).value == headline(model, held_out).value


def test_a_dataset_keeps_only_users_and_items_with_feedback():
    snapshot = snapshot_of([0, 2, 2, 3], [3, 1, 3, 0], [5, 4, 3, 2])
    dataset = Dataset.of(snapshot, RULES, "rating", without=np.arange(4) == 3)
    assert (list(dataset.users), list(dataset.items)) == (["u0", "u2"], ["i1", "i3"])
    assert dataset.by_item.to_scipy().toarray().tolist() == [[0, 4], [5, 3]]


def test_the_bias_baseline_recovers_planted_biases():
    rng = np.random.default_rng(0)
    truth = 50 + rng.normal(size=(300, 1)) + rng.normal(size=200)
    dataset = dataset_of(truth * (rng.random(truth.shape) < 0.5))
    assert np.abs(all_scores(baseline(dataset, "rating")) - truth).mean() < 0.08


def test_calibration_recovers_the_true_probabilities_from_scores_on_a_wrong_scale():
    rng = np.random.default_rng(0)
    appeal = rng.normal(size=400)
    is_test = rng.random((3000, 400)) < 0.003 * np.exp(appeal)  # so a beats b with odds exp(a − b)
    dataset = dataset_of(sparse.csr_matrix(is_test.shape))
    model, held_out = popularity(dataset), held_out_of(dataset, is_test)
    model = replace(
        model, items=replace(model.items, embeddings=Embeddings(50 * appeal[:, None].astype(np.float32)))
    )
    fitted = calibrated(model, held_out)
    gaps = np.array([0.5, 1, 2])
    np.testing.assert_allclose(expit(fitted.calibration.log_odds(50 * gaps)), expit(gaps), atol=0.02)
    assert (
        reliability(fitted, held_out).calibration_error
        < 0.01
        < 0.1
        < reliability(model, held_out).calibration_error
    )


def test_intervals_that_are_too_narrow_are_widened():
    snapshot = planted("rating")
    split = Split(snapshot, RULES, "rating", hold_out(snapshot.events, "random")[0])
    model = trained(
        "bpmf", replace(snapshot, events=snapshot.events.take(~split.is_test)), evaluate=False
    ).model
    assert calibrated(model, split.known()).calibration.interval_scale == pytest.approx(1, abs=0.12)
    assert calibrated(replace(model, noise=model.noise / 10), split.known()).calibration.interval_scale > 1.5


@pytest.mark.parametrize("shape", [(30, 20), (20, 30), (260, 220)])
def test_svd_is_the_best_approximation_of_its_rank(shape):
    dense = np.random.default_rng(0).random(shape) < 0.5
    left, singular, right = np.linalg.svd(dense.astype(float))
    model = trained("svd", snapshot_of(*dense.nonzero()), evaluate=False, factors=5).model
    np.testing.assert_allclose(all_scores(model), left[:, :5] * singular[:5] @ right[:5], atol=1e-3)
    for fold_in, other, side, cells in (
        (model.fold_in_user, model.items, model.users, dense[0]),
        (model.fold_in_item, model.users, model.items, dense[:, 0]),
    ):
        folded = fold_in(other.observations(np.flatnonzero(cells), np.ones(cells.sum(), np.float32)))
        np.testing.assert_allclose(folded.factors[0], side.factors[0], atol=1e-3)


def test_one_user_s_repeats_do_not_make_an_item_popular():
    snapshot = snapshot_of([0] * 20 + [1, 2, 3, 4, 5, 6], [0] * 20 + [1] * 5 + [2])
    assert np.argsort(-all_scores(trained("popularity", snapshot).model)[0]).tolist() == [1, 0, 2]
