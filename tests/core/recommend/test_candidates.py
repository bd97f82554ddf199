import numpy as np

from priora.export import batch_export
from priora.recommend import candidates, lists
from priora.recommend.queries import ListOptions, ListQuery
from priora.recommend.state import item_factors
from priora.scoring.pruning import ScoreBounds
from priora.store.reading import loading
from tests.service.site import ids


def test_lists_and_exports_are_the_same_with_pruning_and_without(site, monkeypatch):
    random, users = np.random.default_rng(0), [f"u{n}" for n in range(20)]
    site.add("other", *map(str, range(3_000)))
    for user in users[:-1]:
        site.add(user, *map(str, random.choice(3_000, 100, replace=False)))

    def whole_numbers(_):  # their products are exact, in whatever order they are summed
        return np.round(8 * random.normal(size=4) * random.lognormal(0, 0.3))

    site.plant(user=whole_numbers, item=whole_numbers)
    site.put("items", [{"item_id": n, "tags": ["odd"] * (n % 2), "hidden": n % 7 == 0} for n in range(3_020)])
    site.add("u1", "3001", "3005")
    plain = loading.load_live(site.store, site.settings, "default")
    monkeypatch.setattr(item_factors, "_FACTORS_WORTH_PRUNING", 0)
    monkeypatch.setattr(candidates, "_USERS_WORTH_PRUNING", 0)
    pruning = loading.load_live(site.store, site.settings, "default")
    assert (plain.items.bounds, type(pruning.items.bounds)) == (None, ScoreBounds)
    for options in (
        {},
        {"tag": ["odd"]},
        {"tag": ["none"]},
        {"diversity": 0.5},
        {"new_item_share": 0.3},
        {"k": 900},
    ):
        expected, served = (
            [
                item
                for user in users
                for item in ids(lists.recommend(model, ListQuery(user_id=user, **options)))
            ]
            for model in (plain, pruning)
        )
        assert (
            [row[2] for row in batch_export.rows(pruning, users, ListOptions(**options))]
            == served
            == expected
        )
