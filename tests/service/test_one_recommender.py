"""HTTP, the Python API and files give the same lists."""

import pytest

import priora_trainer
from priora.export import batch_export
from priora.recommend.queries import ListOptions
from priora.store.models import registry
from priora.store.reading import loading
from tests.service.site import Site, ids


@pytest.mark.parametrize("algorithm", ["bpmf", "wmf"])
def test_a_loaded_version_gives_the_service_s_lists(tmp_path, algorithm):
    with Site(home=tmp_path, events={"no": {"dislike": True}, "view": {"repeatable": True}}) as site:
        site.two_tastes()
        site.add("a1", "A0", "A1", "only disliked", event="no")
        site.add("a1", "A2", "viewed", event="view")
        site.train(algorithm, factors=2, epochs=10)
        directory = registry.get_version(site.store, "default").directory
        loaded = priora_trainer.load(tmp_path / "models" / directory)
        serving = loading.load_live(site.store, site.settings, "default")
        for include_seen in False, True:
            for user in "a1", "b1", "unknown":
                served = site.get("recommendations", user_id=user, k=100, include_seen=include_seen)
                in_python = loaded.recommend(user, 100, include_seen=include_seen)
                in_file = batch_export.rows(serving, [user], ListOptions(k=100, include_seen=include_seen))
                assert [item.item_id for item in in_python] == [row[2] for row in in_file] == ids(served)
                assert {"A0", "A1", "only disliked"}.isdisjoint(ids(served)) == (user == "a1")
