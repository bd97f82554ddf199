from priora.store import key_values, keys, leases, tables
from priora.store.models import runs
from tests.processes import wait_for
from tests.service.live.test_worker import metric


def test_a_deleted_model_leaves_every_worker_the_disk_and_the_database(each_site):
    site = each_site
    site.add("u", "a", "b")
    for name in ("default", "old", "old"):
        site.train("popularity", name)
    key_values.put(site.store, key_values.search_key("old"), {})
    other = site.another_worker()
    assert site.get("recommendations", model="old", client=other)["model_version"] == 2
    with leases.hold(site.store, leases.TRAINER) as lease:
        runs.start(site.store, lease, "old")
        assert site.call("DELETE", "models", model="old") == {"deleted_versions": [1, 2]}

    site.get("recommendations", model="old", status=404)
    wait_for(lambda: other.get("/v1/recommendations?model=old").status_code == 404)
    site.call("DELETE", "models", model="old", status=404)
    assert [directory.partition("-")[0] for directory in site.store.files.directories()] == ["default"]
    assert metric(site.client, "priora_last_training_run", model="old") == 0
    with site.store.read() as connection:
        assert "old" not in repr(
            [
                connection.execute(t.select()).all()
                for t in tables.metadata.sorted_tables
                if t is not tables.versions
            ]
        )
    site.train("popularity", "old")
    assert site.get("recommendations", model="old")["model_version"] == 1


def test_without_its_last_model_a_service_lists_what_is_popular_and_forgets_the_erased(site):
    site.add("u", "a"), site.add("erased", "b")
    site.train("popularity")
    site.call("DELETE", "users", user_id="erased")
    site.call("DELETE", "models", model="default")
    answer = site.get("recommendations")
    assert (answer["model_version"], [item["item_id"] for item in answer["items"]]) == (None, ["a"])
    with site.store.read() as connection:
        assert connection.execute(tables.deletions.select()).all() == []


def test_deleting_a_model_needs_its_name_and_the_admin_scope(site):
    site.add("u", "a")
    site.train("popularity")
    site.call("DELETE", "models", status=422)
    site.client.headers["X-API-Key"] = keys.create(site.store, "shop", "write")
    wait_for(lambda: site.client.app.state.worker.has_had_keys)
    site.call("DELETE", "models", model="default", status=403)
