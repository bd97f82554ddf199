"""Trends, half-lives and the time from which ages count, with no ranker."""

import pytest

from priora import clock
from priora.clock import SECOND
from priora.store.interactions import log
from priora.store.reading import snapshots
from tests import small_logs
from tests.service.site import Site, ids


def post(site, rows):
    for row in rows:
        site.add(row.user_id, row.item_id, timestamp=row.timestamp // SECOND)


def test_trending_needs_no_model_and_no_user_and_leaves_out_what_a_user_has_seen(each_site):
    post(each_site, small_logs.trend())
    assert ids(each_site.get("recommendations")) == ["old-hit", "new-hit"]
    assert ids(each_site.get("recommendations", strategy="trending")) == ["new-hit", "old-hit"]
    assert each_site.top("n0", strategy="trending") == ["old-hit"]
    for user in range(6):
        each_site.add(f"late {user}", "newest")
    assert each_site.top("stranger", strategy="trending") == ["newest", "new-hit", "old-hit"]
    for user in range(6):
        each_site.call("DELETE", "users", user_id=f"late {user}")
    assert each_site.top("stranger", strategy="trending")[0] == "new-hit"


def test_without_times_popularity_fills_the_trending_list(site):
    log.append(site.store, [[row._replace(timestamp=None) for row in small_logs.trend()]])
    site.train("popularity")
    assert site.top("stranger", strategy="trending") == ["old-hit", "new-hit"]


def test_under_a_half_life_an_unknown_user_gets_what_is_popular_now(tmp_path):
    with Site(home=tmp_path, half_life_days=7) as site:
        post(site, small_logs.trend())
        assert site.top("stranger") == ["new-hit", "old-hit"]
        site.train("bpr")
        assert site.top("stranger") == ["new-hit", "old-hit"]


@pytest.mark.parametrize("algorithm", ["wmf", "svd"])
def test_neither_one_row_nor_rows_of_no_weight_make_an_old_export_fade(tmp_path, algorithm):
    base = small_logs.base()
    shown = [row._replace(event="shown", timestamp=clock.now() - SECOND) for row in base[::10]]
    with Site(home=tmp_path, half_life_days=30, events={"shown": {"weight": 0}}) as site:
        log.append(site.store, [base, small_logs.today()])
        version = site.train_ranker(algorithm, ranker="off")
        assert version.metrics["evaluation"]["model"]["ndcg"]["value"] > 0.5
        log.append(site.store, [shown])
        site.train(algorithm)
        as_of = snapshots.load_live_artifact(site.store, "default").rules.as_of
        assert as_of == max(row.timestamp for row in base)
