"""The two routes that were made for the dashboard, on a real server."""

import random
from collections import Counter

import pytest
import sqlalchemy as sa

from priora import clock
from priora.config.settings import load_settings
from priora.store import key_values, leases
from priora.store.models import registry, runs
from priora_trainer.jobs import training_run
from tests.processes import Deployment, wait_for


@pytest.fixture
def api(deployment):
    return deployment.serve()


def train(deployment, api):
    request = training_run.Request(algorithm="popularity")
    version = training_run.run(load_settings(home=deployment.home), deployment.open_store(), request)
    wait_for(lambda: not version.promoted_at or overview(api)["model_version"] == version.version)


def overview(api):
    return api.get("/v1/overview").raise_for_status().json()


def search(api, query, kind="items", k=1_000):
    found = api.get("/v1/search", params={"query": query, "kind": kind, "k": k}).raise_for_status().json()
    return {match[f"{kind[:-1]}_id"]: match["interactions"] for match in found["matches"]}


def post(api, pairs):
    api.post("/v1/interactions", json=[{"user_id": u, "item_id": i} for u, i in pairs]).raise_for_status()


def test_counts_agree_with_the_database_through_writes_deletions_and_retraining(deployment, api):
    chance = random.Random(0)
    for step in range(45):
        user, item = f"u{chance.randrange(8)}", f"i{chance.randrange(8)}"
        if step % 3 != 2:
            reach = 8 + step // 4
            post(api, [(f"u{chance.randrange(reach)}", f"i{chance.randrange(reach)}") for _ in range(15)])
        else:
            both = {"user_id": user, "item_id": item}
            route, which = [
                ("users", {"user_id": user}),
                ("items", {"item_id": item}),
                ("interactions", both),
            ][step // 3 % 3]
            api.delete(f"/v1/{route}", params=which).raise_for_status()
            if route == "items":
                assert item not in search(api, item)
                api.put("/v1/items", json=which).raise_for_status()
        if step in (10, 30):
            train(deployment, api)

        stored = api.get("/v1/interactions", params={"limit": 1_000}).json()["interactions"]
        by_user, by_item = (Counter(row[column] for row in stored) for column in ("user_id", "item_id"))
        seen = overview(api)
        assert (seen["interactions"], seen["users"]) == (len(stored), len(by_user))
        assert sum(sum(series["counts"]) for series in seen["activity"]["series"]) == len(stored)
        assert search(api, "", "users") == by_user
        assert +Counter(search(api, "")) == by_item


def test_search_finds_words_in_any_order_case_and_accent_and_follows_edits(deployment, api):
    titles = {"7": "Café Manager, Zürich", "17": "Senior manager", "70": "Повар", "8": "100% remote_work"}
    api.put("/v1/items", json=[{"item_id": item_id, "title": title} for item_id, title in titles.items()])
    post(api, [("Ada", "17"), ("Adam", "17"), ("Adam", "70"), ("Adam", "17")])

    assert list(search(api, "MANAGER")) == ["17", "7"]
    assert list(search(api, "zurich cafe")) == ["7"]
    assert list(search(api, "повар")) == ["70"]
    assert list(search(api, "%")) == ["8"]
    assert list(search(api, "7")) == ["7", "17", "70"]
    assert list(search(api, "7", k=1)) == ["7"]
    assert list(search(api, "ada", "users")) == ["Ada", "Adam"]
    assert list(search(api, "ad", "users")) == ["Adam", "Ada"]
    assert search(api, "nothing") == search(api, "\0x") == {}

    api.put(
        "/v1/items", json=[{"item_id": "7", "title": "Barista", "hidden": True}, {"item_id": "barista-2"}]
    )
    assert list(search(api, "barista")) == ["7", "barista-2"]
    assert list(search(api, "manager")) == ["17"]
    assert (overview(api)["items"], overview(api)["available_items"]) == (5, 4)

    assert api.get("/v1/search", params={"query": "x" * 256}).status_code == 422
    assert api.get("/v1/overview", params={"days": 0}).status_code == 422
    assert api.get("/v1/overview", params={"model": "other"}).status_code == 404


def test_what_is_wrong_is_said_in_words_until_it_is_mended(deployment, api):
    def said():
        return " | ".join(f"{p['severity']} {p['model']}: {p['message']}" for p in overview(api)["problems"])

    store = deployment.open_store()
    assert said() == ""

    with leases.hold(store, leases.TRAINER) as lease:
        runs.fail(store, runs.start(store, lease, "default"), "the disk is full")
    assert said() == "error default: The last training run failed: the disk is full"

    post(api, [(f"u{user}", f"i{(user + step**2) % 40}") for user in range(60) for step in range(5)])
    train(deployment, api)
    assert said().startswith("warning None: No scheduler is running, so nothing will be retrained.")

    key_values.set_source_error(store, "orders", "it timed out")
    assert said().startswith("error None: The source 'orders' could not be read: it timed out.")
    key_values.set_source_error(store, "orders", None)
    key_values.put(store, key_values.SCHEDULER, {"seen_at": clock.now() + clock.DAY})
    [warning] = registry.get_version(store, "default").metrics["warnings"]
    assert said() == f"warning default: {warning}"

    for user in range(40):
        api.delete("/v1/users", params={"user_id": f"u{user}"})
    train(deployment, api)
    assert "The gate refused version 2. The data has collapsed" in said()
    registry.promote(store, "default", 2)
    assert "gate" not in said()
    registry.roll_back(store, "default")
    assert "rolled back to version 1" in said()


def test_the_overview_outlasts_the_database_and_says_that_it_is_down(tmp_path, postgres_url):
    url = sa.make_url(postgres_url).set(drivername="postgresql+psycopg")
    server = sa.create_engine(
        url.set(database="postgres"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
    )
    with (
        Deployment(tmp_path / "home", PRIORA_DATABASE_URL=postgres_url) as deployment,
        server.connect() as admin,
    ):
        api = deployment.serve()
        post(api, [("ada", "job-7")])
        wait_for(lambda: overview(api)["interactions"])
        admin.exec_driver_sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false")
        admin.exec_driver_sql(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{url.database}'"
        )

        wait_for(lambda: "writes are refused" in str(overview(api)["problems"]))
        assert overview(api)["interactions"] == 1
        assert search(api, "job") == {"job-7": 1}
