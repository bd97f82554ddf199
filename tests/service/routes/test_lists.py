"""What a list may hold, on planted models whose right order is known."""

import math

import pytest

from priora import clock
from priora.recommend import cursor
from tests.processes import wait_for
from tests.service.site import Site, ids


def numbers(*values):
    return [str(value) for value in values]


def test_a_list_has_exactly_the_items_that_the_user_lacks(site):
    site.add("some", "a", "b", "c")
    site.add("all", *"abcde")
    site.plant()
    assert sorted(site.top("some")) == ["d", "e"]
    assert site.top("all") == []
    assert len(site.top("all", include_seen=True)) == 5


def test_excluding_the_best_items_leaves_a_full_list(site):
    site.staircase(30)
    assert site.top("u", exclude=numbers(*range(10))) == numbers(*range(10, 20))


def test_a_tag_finds_the_lowest_scored_items(site):
    site.staircase(1_000)
    site.put("items", [{"item_id": item, "tags": ["rare"]} for item in (997, 998, 999)])
    assert site.top("u", tag="rare") == numbers(997, 998, 999)


def test_an_item_follows_its_tags_at_once(site):
    site.staircase(5)
    site.put("items", {"item_id": "3", "tags": ["a", "b"]})
    assert [site.top("u", tag=tag) for tag in "abc"] == [["3"], ["3"], []]
    site.put("items", {"item_id": "3", "tags": ["b", "c"]})
    assert [site.top("u", tag=tag) for tag in "abc"] == [[], ["3"], ["3"]]
    assert (site.top("u", tag=["a", "b"]), site.top("u", any_tag=["a", "b"])) == ([], ["3"])


@pytest.mark.parametrize("rule", ["hidden", "deleted", "expired"])
def test_a_withdrawn_item_is_gone_from_every_route_of_every_worker(site, rule):
    site.staircase(5)
    other = site.another_worker()
    assert site.top("u", client=other)[0] == "0"
    if rule == "deleted":
        written = site.call("DELETE", "items", item_id="0")
        site.add("late", "0")
    else:
        change = {"hidden": True} if rule == "hidden" else {"expires_at": "2020-01-01"}
        written = site.put("items", {"item_id": "0", **change})
    for client, after in ((site.client, 0), (other, written["position"])):
        body = {"after": after}
        answers = [
            site.get("recommendations", user_id="u", client=client, after=after),
            site.get("recommendations", user_id="stranger", client=client),
            site.get("similar-items", item_id="1", client=client),
            site.post("recommendations", body | {"history": ["1"], "candidates": ["0", "2"]}, client=client),
            *site.post("recommendations/batch", body | {"user_ids": ["u", "?"]}, client=client)["results"],
        ]
        assert all(ids(answer) and "0" not in ids(answer) for answer in answers)
        assert site.get("explanation", user_id="u", item_id="0", client=client)["removed_by"] == rule
        [predicted] = site.post("predictions", {"user_id": "u", "item_ids": ["0"]}, client=client)[
            "predictions"
        ]
        assert not predicted["available"]


def test_an_item_expires_with_no_further_write(site, monkeypatch):
    site.staircase(3)
    expiry = (clock.now() + clock.DAY) // clock.SECOND
    site.put("items", {"item_id": "0", "expires_at": expiry})
    monkeypatch.setattr(clock, "now", lambda: expiry * clock.SECOND - 1)
    assert site.top("u") == numbers(0, 1, 2)
    monkeypatch.setattr(clock, "now", lambda: expiry * clock.SECOND)
    assert site.top("u") == numbers(1, 2)


def test_popularity_counts_the_distinct_users_who_still_exist(each_site):
    def users_of_each():
        items = each_site.get("recommendations")["items"]
        return {item["item_id"]: round(math.expm1(item["score"])) for item in items}

    for user, items in {"ada": "ab", "bob": "a", "eve": "ab"}.items():
        each_site.add(user, *items)
    each_site.plant()
    each_site.add("ada", "a", "a")
    assert users_of_each() == {"a": 3, "b": 2}
    each_site.call("DELETE", "users", user_id="eve")
    assert users_of_each() == {"a": 2, "b": 1}
    each_site.call("DELETE", "interactions", user_id="bob", item_id="a")
    each_site.add("eve", "b")
    assert users_of_each() == {"a": 1, "b": 2}


def test_another_worker_has_a_write_with_after_and_soon_without(each_site):
    each_site.staircase(5)
    other = each_site.another_worker()
    position = each_site.add("u", "0")["position"]
    assert "0" not in each_site.top("u")
    assert "0" not in each_site.top("u", client=other, after=position)
    each_site.add("u", "1")
    wait_for(lambda: "1" not in each_site.top("u", client=other))
    assert "after" in each_site.get("recommendations", after=position + 100, status=422)["detail"]


def test_pages_repeat_nothing_across_writes_swaps_and_workers(site):
    site.staircase(40)
    site.put("items", [{"item_id": f"new {n}"} for n in range(7)])
    shown, page = [], {}
    for turn in range(100):
        worker = site.another_worker() if turn % 3 == 2 else None
        answer = site.get("recommendations", user_id="u", k=6, client=worker, **page)
        shown += ids(answer)
        if answer["next_cursor"] is None:
            break
        page = {"cursor": answer["next_cursor"]}
        site.add("u", shown[-1])
        site.plant(seed=turn)
    assert len(shown) == len(set(shown)) == 47


def test_paging_ends_at_its_limit_and_refuses_a_damaged_cursor(site):
    site.staircase(cursor.MAX_DEPTH + 1_500)
    shown, page = [], {}
    while page.get("cursor", True):
        answer = site.get("recommendations", user_id="u", k=1_000, **page)
        shown, page = shown + ids(answer), {"cursor": answer["next_cursor"]}
    assert shown == numbers(*range(cursor.MAX_DEPTH + 1_000))
    good = site.get("recommendations", user_id="u")["next_cursor"]
    for damaged in (good[:-8], good[:-1], "nonsense", "!"):
        assert "cursor" in site.get("recommendations", cursor=damaged, status=422)["detail"]


def test_fold_in_uses_the_old_interactions_with_the_new(site):
    site.add("u", *numbers(*range(50)))
    site.add("other", "50", "probe")
    site.plant(user=lambda _: [0], item=lambda _: [1])
    site.add("u", "50")
    answer = site.get("recommendations", user_id="u")
    assert (answer["source"], answer["items"][0]["score"]) == ("fold-in", 51)


@pytest.mark.parametrize("history", [[], ["unheard of"], [{"item_id": "unheard of", "rating": 5}]])
def test_a_session_with_nothing_known_gets_the_labelled_fallback(site, history):
    site.add("a", "liked", "less")
    site.add("b", "liked")
    site.plant()
    answer = site.post("recommendations", {"history": history})
    assert (answer["source"], ids(answer)) == ("popular", ["liked", "less"])


def test_each_score_stays_with_its_candidate(site):
    site.staircase(80)
    asked = [79, "0", "12", "0", "unheard of"]
    listed = site.post("recommendations", {"user_id": "u", "candidates": asked})["items"]
    assert [(item["item_id"], item["score"]) for item in listed] == [("0", 80), ("12", 68), ("79", 1)]
    predicted = site.post("predictions", {"user_id": "u", "item_ids": asked})["predictions"]
    expected = [("79", 1, True), ("0", 80, True), ("12", 68, True), ("0", 80, True), ("unheard of", 0, False)]
    assert [(p["item_id"], p["score"], p["known"]) for p in predicted] == expected
    assert site.post("recommendations", {"user_id": "u", "candidates": []})["items"] == []


def test_similar_items_are_cosines_about_the_centre_and_survive_a_zero_vector(site):
    vectors = {"east": [2, 0], "north-east": [1, 1], "zero": [0, 0], "west": [-3, -1]}
    site.add("a", *vectors)
    site.add("b", "zero")
    site.plant(item=vectors.get, rank=2)
    found = site.get("similar-items", item_id="east")["items"]
    assert {i["item_id"]: i["score"] for i in found} == pytest.approx(
        {"north-east": 0.5**0.5, "zero": 0, "west": -(0.9**0.5)}
    )
    assert sorted(ids(site.get("similar-items", item_id="zero"))) == ["east", "north-east", "west"]
    site.get("similar-items", item_id="unheard of", status=404)


def test_event_types_decide_what_weighs_more_and_what_disappears(tmp_path):
    events = {"view": {"repeatable": True}, "apply": {"weight": 7}, "dismiss": {"dislike": True}}
    with Site(home=tmp_path, events=events) as site:
        axes = {"applied": 0, "viewed": 1, "dismissed": 2}
        site.add("other", *axes, *(f"like {name}" for name in axes))
        site.plant(rank=3, item=lambda name: [axes[name.split()[-1]] == axis for axis in range(3)])
        for event, item in (
            ("apply", "applied"),
            ("view", "viewed"),
            ("view", "dismissed"),
            ("dismiss", "dismissed"),
        ):
            site.add("u", item, event=event)
        scores = {
            item["item_id"]: item["score"] for item in site.get("recommendations", user_id="u")["items"]
        }
        assert scores == {"like applied": 3, "viewed": 1, "like viewed": 1, "like dismissed": 0}
        assert "dismissed" not in site.top("u", include_seen=True)
        why = {
            item: site.get("explanation", user_id="u", item_id=item) for item in [*axes, "like applied", "?"]
        }
        assert [w["removed_by"] for w in why.values()] == ["seen", None, "disliked", None, "unknown"]
        cause = why["like applied"]["history"][0]
        assert (why["like applied"]["rank"], cause["item_id"], cause["event"], cause["effect"]) == (
            1,
            "applied",
            "apply",
            3,
        )


def test_with_no_model_the_items_of_the_most_users_lead(each_site):
    assert each_site.get("recommendations", user_id="u")["items"] == []
    for _ in range(3):
        each_site.add("keen", "repeated", "repeated")
    for user in "abc":
        each_site.add(user, "shared")
    answer = each_site.get("recommendations", user_id="u")
    assert (answer["model_version"], answer["source"], ids(answer)) == (
        None,
        "popular",
        ["shared", "repeated"],
    )
    assert each_site.get("preference", user_id="u", item_a="shared", item_b="repeated")["probability"] > 0.5
    assert ids(each_site.get("similar-items", item_id="shared")) == ["repeated"]
    assert each_site.get("audience", item_id="shared")["users"] == []
    for user in "abc":
        each_site.call("DELETE", "users", user_id=user)
    assert each_site.top("u") == ["repeated"]


def test_diversity_gives_a_place_to_the_other_kind_of_item(site):
    site.add("other", *(f"{kind}{n}" for kind in "xy" for n in range(5)))
    site.add("u", "x0")
    site.plant(user=lambda u: [2, 1] if u == "u" else [0, 0], item=lambda i: [i[0] == "x", i[0] == "y"])
    assert [item[0] for item in site.top("u", k=2)] == ["x", "x"]
    assert [item[0] for item in site.top("u", k=2, diversity=0.7)] == ["x", "y"]


def test_a_share_of_the_list_is_kept_for_new_items_and_marked(site):
    site.staircase(20)
    site.put("items", [{"item_id": f"new {n}", "hidden": n == 0} for n in range(3)])
    assert site.top("u") == numbers(*range(10))
    items = site.get("recommendations", user_id="u", new_item_share=0.2)["items"]
    assert [at for at, item in enumerate(items) if item["reserved"] and item["new"]] == [4, 9]
    assert [item["item_id"] for item in items if not item["new"]] == numbers(*range(8))
    assert set(site.top("u", new_item_share=1)) == {"new 1", "new 2", *numbers(*range(8))}


def test_a_bad_id_in_a_batch_fails_only_its_own_result(site):
    site.staircase(3)
    results = site.post("recommendations/batch", {"user_ids": ["u", "", 7], "k": 1})["results"]
    assert [(r["user_id"], r["source"], bool(r["error"])) for r in results] == [
        ("u", "model", False),
        ("", None, True),
        ("7", "popular", False),
    ]


def test_named_models_answer_side_by_side(site):
    site.staircase(3)
    site.train("popularity", model="plain")
    assert site.get("recommendations", user_id="u", model="plain")["items"][0]["score"] < 1
    assert site.get("recommendations", user_id="u")["items"][0]["score"] == 3
    site.add("u", "0")
    assert "0" not in site.top("u") + site.top("u", model="plain")
    assert "nameless" in site.get("recommendations", model="nameless", status=404)["detail"]
    assert "Bayesian" in site.get("recommendations", strategy="explore", status=422)["detail"]
