"""Under a ranking model, dislikes lower the items that are like the disliked ones."""

from dataclasses import replace

import numpy as np
import pytest

from priora.scoring.dislikes import USES_DISLIKES
from priora.store.interactions import log
from priora.store.reading import snapshots
from priora_trainer.dataset import Dataset
from tests import small_logs
from tests.service.planting import publish
from tests.service.site import Site, ids

DISLIKED = [f"a{number}" for number in range(2, 7)]
REST_OF_A = {f"a{number}" for number in (0, *range(7, 15))}


@pytest.fixture
def site(tmp_path):
    with Site(home=tmp_path, events={"no": {"dislike": True}}) as site:
        log.append(site.store, [small_logs.base()])
        yield site


def leaders_from_a(site, user_id):
    return len(REST_OF_A.intersection(site.top(user_id, k=10, exclude=DISLIKED)))


def live(site):
    return snapshots.load_live_artifact(site.store, "default")


@pytest.mark.parametrize("algorithm", ["bpr", "warp", "wmf", "svd"])
def test_the_rest_of_a_disliked_group_falls_and_stays_down_after_training(site, algorithm):
    site.add("trained", "a1", "b1")
    site.train(algorithm, factors=4)
    site.add("new", "a1", "b1")
    users = "trained", "new"
    assert sum(leaders_from_a(site, user) for user in users) >= 3
    for user in users:
        site.add(user, *DISLIKED, event="no")
    assert [leaders_from_a(site, user) for user in users] == [0, 0]
    session = [{"item_id": "a1"}, {"item_id": "b1"}, *({"item_id": i, "event": "no"} for i in DISLIKED)]
    assert ids(site.post("recommendations", {"history": session})) == site.top("new")

    site.train(algorithm, factors=4)
    assert site.get("recommendations", user_id="new")["source"] == "model"
    assert [leaders_from_a(site, user) for user in users] == [0, 0]
    site.add("new", "b2")
    assert leaders_from_a(site, "new") == 0


def test_training_and_fold_in_take_the_same_step_once_for_each_item(site):
    """An SVD's users are their own fold-in, so the two can be compared exactly."""
    site.add("trained", "a1", "b1", "a2")
    site.add("trained", *DISLIKED, "a3", "only disliked", event="no")
    site.train("svd", factors=4)
    site.add("new", "a1", "b1")
    site.add("new", *DISLIKED, event="no")
    trained, new = (site.get("recommendations", user_id=user, k=40)["items"] for user in ("trained", "new"))
    assert [i["score"] for i in trained] == pytest.approx([i["score"] for i in new], abs=1e-5)


def test_deleting_the_dislikes_restores_the_list(site):
    site.train("wmf", factors=4)
    site.add("u", "a1", "b1")
    before = site.top("u")
    site.add("u", *DISLIKED, event="no")
    for item in DISLIKED:
        site.call("DELETE", "interactions", user_id="u", item_id=item)
    assert site.top("u") == before


@pytest.mark.parametrize("algorithm", ["bpr", "wmf", "popularity"])
def test_training_moves_only_the_users_who_have_dislikes(site, algorithm):
    site.add("u", "a1", "b1")
    site.train(algorithm)
    before = live(site).model
    site.add("u", *DISLIKED, event="no")
    site.train(algorithm)
    after = live(site).model
    moved = np.flatnonzero((before.users.factors != after.users.factors).any(axis=1))
    assert list(after.users.ids.take(moved)) == ([] if algorithm == "popularity" else ["u"])
    np.testing.assert_array_equal(before.items.factors, after.items.factors)


def test_a_version_trained_without_dislikes_uses_them_once_the_user_adds_one(site):
    site.add("u", "a1")
    site.add("u", *DISLIKED[1:], event="no")
    site.train("svd", factors=4)
    metrics = {key: value for key, value in live(site).metrics.items() if key != USES_DISLIKES}
    publish(site.store, replace(live(site), metrics=metrics))
    site.swap()
    site.add("u", "b1")
    site.add("without", "a1", "b1")
    assert site.top("u") == site.top("without", exclude=DISLIKED[1:]) and leaders_from_a(site, "u")
    site.add("u", DISLIKED[0], event="no")
    assert not leaders_from_a(site, "u")


def test_a_held_out_dislike_is_not_trained_on(site):
    site.add("u0", "b1", "b2", event="no")
    snapshot, rules = snapshots.read_snapshot(site.store), site.settings.feedback_rules("default")
    disliked = rules.disliked(snapshot.events)
    held_out = disliked & (snapshot.events.item_index == snapshot.items.row("b2"))
    dataset = Dataset.of(snapshot, rules, "ranking", held_out)
    assert list(dataset.items.take(dataset.dislikes.indices)) == ["b1"]
    assert Dataset.of(snapshot, rules, "ranking", disliked).dislikes is None
