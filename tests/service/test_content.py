"""Titles, descriptions, properties and embeddings, from an item's first day to long after a retraining."""

import shutil

import numpy as np
import pytest

import priora_trainer
from priora.recommend import ranking
from priora.store.interactions import log
from priora.store.models import registry
from tests import job_board
from tests.job_board import FIELDS, JOBS, USERS, embedded_job, job, share_in, user
from tests.service.site import Site, ids, without_id

SETTINGS = {"factors": 8, "epochs": 15}
NEW = [(field, JOBS + number) for field in FIELDS for number in range(5)]
NEW_IDS = [f"{field}-{number}" for field, number in NEW]


@pytest.fixture(scope="module", params=[job, embedded_job])
def trained_home(request, tmp_path_factory):
    with Site(home=tmp_path_factory.mktemp("content"), database_url=None) as site:
        log.append(site.store, [job_board.rows()])
        site.put("items", [request.param(field, number) for field in FIELDS for number in range(JOBS)])
        site.put("users", [user(field, number) for field in FIELDS for number in range(USERS)])
        site.train_ranker(**SETTINGS)
        site.put("items", [request.param(*new) for new in NEW])
    return site.settings.home


@pytest.fixture
def board(trained_home, tmp_path):
    with Site(home=shutil.copytree(trained_home, tmp_path / "home")) as site:
        yield site


def neighbours_in_field(site, **options):
    found = (ids(site.get("similar-items", item_id=item_id, **options)) for item_id in NEW_IDS)
    return np.mean([share_in(field, listed) for (field, _), listed in zip(NEW, found, strict=True)])


def new_jobs_in_field(site, **options):
    asked = {"candidates": NEW_IDS, "k": 5, **options}
    lists = {f: ids(site.post("recommendations", {"user_id": f"{f}-1", **asked})) for f in FIELDS}
    return np.mean([share_in(field, listed) for field, listed in lists.items()])


def test_a_new_job_stays_in_its_field_through_a_stray_click_and_a_retraining(board):
    for algorithm in None, "bpr", "wmf":
        if algorithm == "bpr":
            for number, item_id in enumerate(NEW_IDS):
                board.add(f"{FIELDS[(number // 5 + 1) % 4]}-{10 + number}", item_id)
            assert neighbours_in_field(board) > 0.95
            board.train_ranker(**SETTINGS)
        elif algorithm:
            board.train(algorithm, factors=8)
        assert neighbours_in_field(board) > 0.95 and neighbours_in_field(board, by="content") > 0.95
        assert new_jobs_in_field(board) >= 0.95 and new_jobs_in_field(board, strategy="factors") >= 0.95


def test_content_puts_forward_candidates_and_explains_them(board, monkeypatch):
    monkeypatch.setattr(ranking, "_MAX_ITEMS_TO_SCORE", 0)
    model = board.client.app.state.worker.models.serving["default"]
    board.add("visitor", "kitchen-40", "kitchen-41")
    ranked = ranking.RankedUser(model, "visitor", model.catalogue.size)
    proposed = ranked.proposals(np.zeros(model.catalogue.size, np.float32), 3).tolist()
    new = [model.catalogue.item_id(index) for index in proposed if index >= model.catalogue.n_trained]
    assert len(new) > 1 and share_in("kitchen", new) == 1
    # Chance is a quarter. The network has learned from no user who had only new items, so it varies by seed.
    assert share_in("kitchen", board.top("visitor")) > 0.5
    assert share_in("kitchen", board.top("visitor", strategy="factors")) >= 0.9
    near, far = (
        {
            each["signal"]: each["effect"]
            for each in board.get("explanation", user_id="visitor", item_id=i)["signals"]
        }
        for i in ("kitchen-43", "systems-42")
    )
    assert near["content"] + near["taste"] > far["content"] + far["taste"] + 1


def test_a_users_properties_count_beside_their_first_click_and_after_a_retraining(board):
    board.put("users", [{**user("nursing", 0), "user_id": "nurse"}])
    assert share_in("nursing", board.top("nurse")) >= 0.9
    for user_id in "nurse", "plain":
        board.add(user_id, "kitchen-3")
    for algorithm in None, "bpr", "wmf":
        if algorithm:
            board.train(algorithm, factors=8)
        nurse, plain = (board.top(user_id, k=80, strategy="factors") for user_id in ("nurse", "plain"))
        assert share_in("nursing", nurse) > 0.35 and share_in("kitchen", nurse) > 0.35
        assert share_in("nursing", nurse) > share_in("nursing", plain)


def test_items_stay_alike_for_a_user_of_another_taste(board):
    asked = {"item_id": "systems-3", "k": 5}
    for by in "taste", "content":
        assert share_in("systems", ids(board.get("similar-items", by=by, user_id="kitchen-2", **asked))) == 1


def test_workers_agree_after_edits_and_a_saved_version_needs_no_catalogue(board):
    saved = priora_trainer.load(
        board.store.files.path(registry.get_version(board.store, "default").directory)
    )
    listed = board.top("systems-2", exclude=NEW_IDS)
    assert [each.item_id for each in saved.recommend("systems-2")] == listed
    for item_id in "systems-3", "systems-41":
        board.put("items", {"item_id": item_id, "title": "Chef pâtissier", "embedding": None})
        board.put("items", {"item_id": item_id, "description": "Un pâtissier de nuit, " * 300})
    board.call("DELETE", "items", item_id="kitchen-41")
    other, asked = board.another_worker(), {"user_id": "kitchen-2", "item_ids": [*NEW_IDS, "systems-3"]}
    assert board.post("predictions", asked) == board.post("predictions", asked, client=other)
    asked = {"item_id": "systems-41", "by": "content"}
    here, there = (without_id(board.get("similar-items", client=each, **asked)) for each in (None, other))
    assert here == there


def test_embeddings_of_a_new_size_serve_lists_by_content_and_leave_the_ranker_working(board):
    everything = [(field, number) for field in FIELDS for number in range(JOBS + 5)]
    board.put(
        "items",
        [{"item_id": f"{f}-{n}", "embedding": np.eye(4)[FIELDS.index(f)].tolist()} for f, n in everything],
    )
    assert neighbours_in_field(board, by="content") == 1
    assert share_in("windows", board.top("windows-1", k=5)) >= 0.8
