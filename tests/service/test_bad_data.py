"""What a deployment does and says when its data is off."""

from benchmarks.datasets import LOADERS
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Interaction
from priora.recommend.state.recent import RecentInteractions
from priora.store.interactions import log
from priora.store.models import registry
from priora_trainer.jobs import training_run
from tests import small_logs
from tests.service.site import Site
from tests.trainer.synthetic import store_events


def problems(site):
    return [problem["message"] for problem in site.get("overview")["problems"]]


def test_absurd_ratings_leave_movielens_as_it_was(site, data_folder):
    store_events(site.store, LOADERS["ml-100k"](data_folder).snapshot)
    site.add("1", "1000", rating=881250949)
    site.add("2", "1001", rating=999)
    request, printed = training_run.Request(settings={"epochs": 20, "factors": 8}, ranker="off"), []
    version = training_run.run(site.settings, site.store, request, on_warning=printed.append)
    site.swap()
    assert version.metrics["evaluation"]["model"]["rmse"]["value"] < 1
    assert printed[0].startswith("2 ratings are outside the scale")
    assert site.get("training-runs")["runs"][0]["warnings"] == printed
    assert problems(site).count(printed[0]) == 1

    site.add("newcomer", "50", rating=999)
    for query in (
        {"history": ["50", "172", "181"]},
        {"user_id": "1"},
        {"user_id": "newcomer", "history": ["1"]},
    ):
        assert 3 < max(item["score"] for item in site.post("recommendations", query)["items"]) < 6.5


def test_an_unlisted_event_is_in_the_overview_before_and_after_a_run_until_it_is_deleted(tmp_path):
    with Site(home=tmp_path, events={"click": {}, "dismiss": {"dislike": True}}) as site:
        log.append(site.store, [small_logs.base()])
        site.add("u1", "a1", event="Dismiss", event_id="typo")
        [warning] = problems(site)
        assert "'Dismiss'" in warning and "'dismiss'" in warning
        site.train("popularity")
        assert problems(site).count(warning) == 1
        assert registry.get_version(site.store, "default").metrics["warnings"] == [warning]
        site.call("DELETE", "interactions", event_id="typo")
        site.train("popularity")
        assert warning not in problems(site)


def test_a_run_names_a_crawler_until_it_is_erased(each_site):
    site, crawler = each_site, 'bot "é" 100%'
    log.append(site.store, [small_logs.base()])
    site.add(crawler, *(f"{group}{item}" for group in small_logs.GROUPS for item in range(15)))
    site.train("popularity")

    def everything():
        return [
            *problems(site),
            *site.get("training-runs")["runs"][0]["warnings"],
            site.client.get("/v1/models").text,
        ]

    assert sum(crawler in text for text in everything()) == 2
    site.call("DELETE", "users", user_id=crawler)
    assert not any("bot" in text for text in everything())


def test_a_list_looks_only_at_the_event_names_of_its_user(tmp_path, monkeypatch):
    with Site(home=tmp_path, events={"no": {"dislike": True}}) as site:
        log.append(
            site.store, [[Interaction(f"u{n % 5_000}", f"i{n % 47}", f"event {n}") for n in range(50_000)]]
        )
        site.train("svd", factors=4)
        site.add("u1", "i20", event="no")
        looked_up, type_of = [], FeedbackRules.type_of
        monkeypatch.setattr(
            FeedbackRules, "type_of", lambda self, name: looked_up.append(name) or type_of(self, name)
        )
        site.add("u1", "i21", event="one more")
        listed = site.post(
            "recommendations", {"user_id": "u1", "k": 100, "history": [{"item_id": "i22", "event": "no"}]}
        )
    own = {f"i{n % 47}" for n in range(1, 50_000, 5_000)} | {"i20", "i21", "i22"}
    assert {item["item_id"] for item in listed["items"]} == {f"i{n}" for n in range(47)} - own
    assert 0 < len(looked_up) < 500


def test_deleting_a_users_interactions_goes_through_their_history_a_few_times(each_site, monkeypatch):
    site, items = each_site, [f"i{n}" for n in range(3_000)]
    site.add("u", *items), site.add("v", "i1")
    site.train("popularity")
    site.add("u", *items)
    passes, rows_of = [], RecentInteractions.rows_of
    monkeypatch.setattr(RecentInteractions, "rows_of", lambda *given: passes.append(1) or rows_of(*given))
    assert site.call("DELETE", "interactions", user_id="u")["deleted"] == 6_000
    assert 0 < len(passes) < 10
    assert site.get("overview")["interactions"] == 1


def test_deleting_an_item_that_never_existed_says_so_and_still_marks_it(site):
    site.add("u", "known")
    site.put("items", {"item_id": "listed"})
    answers = [site.call("DELETE", "items", item_id=item) for item in ("known", "listed", "known", "typo")]
    assert [answer["existed"] for answer in answers] == [True, True, False, False]
    assert "marked as deleted" in answers[-1]["note"]
    site.add("u", "typo", "other")
    assert site.top("v") == ["other"]
