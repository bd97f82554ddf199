"""The recommender, with no HTTP, against a brute-force computation from the same log."""

import math
from collections import Counter
from contextlib import closing
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from priora import clock
from priora.config.settings import load_settings
from priora.data.catalogue import Item
from priora.data.interactions import Interaction
from priora.recommend import explanation, lists, related
from priora.recommend.queries import AudienceQuery, BatchQuery, ExplanationQuery, SessionQuery
from priora.scoring.dislikes import USES_DISLIKES
from priora.store import catalogue
from priora.store.interactions import log
from priora.store.reading import loading
from priora_migrations import open_store
from tests.service.planting import planted, publish
from tests.service.site import ids

USERS, ITEMS, TAGS = [f"u{n}" for n in range(12)], [f"i{n}" for n in range(40)], list("abcd")
EVENTS = {"view": {"weight": 0.5, "repeatable": True}, "buy": {"weight": 3}, "no": {"dislike": True}}
WEIGHTS = {None: 1, "view": 0.5, "buy": 3}


class BruteForce:
    """It makes random changes to a store, and works out from its own lists what the answers must be."""

    def __init__(self, store, settings, random):
        self.store, self.settings, self.random = store, settings, random
        self.rows, self.entries, self.deleted = [], {}, set()
        self.users, self.items, self.trained_on, self.saved, self.cut = {}, {}, {}, set(), set()

    def post(self, count=3):
        for _ in range(count):
            user, item = self.random.choice(USERS), self.random.choice(ITEMS)
            event = self.random.choice([None, None, "view", "buy", "no"])
            self.rows.append(Interaction(user, item, event, event_id=str(self.random.random())))
        log.append(self.store, [self.rows[-count:]])

    def edit(self):
        item, choose = self.random.choice(ITEMS), self.random.choice
        entry = {
            "tags": self.random.sample(TAGS, self.random.randrange(4)),
            "hidden": choose([False, False, False, True]),
            "expires_at": choose([None, None, clock.now() - clock.DAY, clock.now() + clock.DAY]),
        }
        catalogue.put(self.store, Item, [{"item_id": item, **entry}])
        self.entries[item] = entry
        self.deleted.discard(item)

    def delete_event(self):
        row = self.rows.pop(self.random.randrange(len(self.rows)))
        log.delete(self.store, event_id=row.event_id)
        self.cut.add(row.user_id)

    def delete_item(self):
        item = self.random.choice(ITEMS)
        catalogue.delete_item(self.store, item)
        self.rows = [row for row in self.rows if row.item_id != item]
        self.deleted.add(item)
        self.saved.discard(item)
        self.entries.pop(item, None)
        self.items.pop(item, None)

    def erase_user(self):
        user = self.random.choice(USERS)
        catalogue.erase_user(self.store, user)
        self.rows = [row for row in self.rows if row.user_id != user]
        self.users.pop(user, None)

    def train(self):
        artifact = planted(self.store, self.settings, rank=self.random.choice([3, 8]), seed=len(self.rows))
        publish(self.store, replace(artifact, metrics={USES_DISLIKES: True}))
        self.item_factors = artifact.model.items.factors
        self.users, self.items = (
            dict(zip(side.ids, side.factors, strict=True))
            for side in (artifact.model.users, artifact.model.items)
        )
        self.saved, self.cut = {row.item_id for row in self.rows}, set()
        self.trained_on = {user: self.weights(user) for user in USERS}
        self.trained_rows = set(self.rows)

    def weights(self, user):
        own = [row for row in self.rows if row.user_id == user]
        refused = {row.item_id for row in own if row.event == "no"}
        total = Counter()
        for row in own:
            if row.item_id not in refused:
                total[row.item_id] += WEIGHTS[row.event]
        return total

    def item_vector(self, item):
        """None for an item of which nothing is known. A planted model folds in by summing."""
        if item in self.items:
            return self.items[item]
        weights = {user: self.weights(user)[item] for user in self.users}
        parts = [math.log2(1 + weight) * self.users[user] for user, weight in weights.items() if weight]
        return sum(parts) if parts else None

    def user_vector(self, user):
        weights = {item: w for item, w in self.weights(user).items() if self.item_vector(item) is not None}
        is_touched = any(row.user_id == user and row not in self.trained_rows for row in self.rows)
        is_as_trained = user not in self.cut and (not is_touched or weights == self.trained_on[user])
        dislikes = [row for row in self.rows if (row.user_id, row.event) == (user, "no")]
        dislikes = [row for row in dislikes if self.item_vector(row.item_id) is not None]
        if user in self.users and is_as_trained and self.trained_rows.issuperset(dislikes):
            return self.users[user]
        if not weights:
            return None
        vector = sum(math.log2(1 + w) * self.item_vector(item) for item, w in weights.items())
        return self.avoiding(vector, {row.item_id for row in dislikes}, len(weights)) if dislikes else vector

    def avoiding(self, vector, disliked, positives):
        centre, usual_length = self.item_factors.mean(axis=0), self.item_factors.var(axis=0).sum() ** 0.5
        direction = np.mean([self.item_vector(item) for item in disliked], axis=0) - centre
        target = -(self.item_factors @ vector).std() * min(1, np.linalg.norm(direction) / usual_length)
        share = len(disliked) / (len(disliked) + positives + 2)
        return vector - share * max(0, vector @ direction - target) * direction / (direction @ direction)

    def is_eligible(self, item, user, query):
        entry = self.entries.get(item, {"tags": [], "hidden": False, "expires_at": None})
        tags, events = set(entry["tags"]), {r.event for r in self.rows if r[:2] == (user, item)}
        return (
            (item in self.entries or item in self.saved or any(row.item_id == item for row in self.rows))
            and item not in self.deleted
            and not entry["hidden"]
            and (entry["expires_at"] or math.inf) > clock.now()
            and "no" not in events
            and (query.include_seen or events <= {"view"})
            and item not in query.exclude
            and (query.candidates is None or item in query.candidates)
            and set(query.tag) <= tags
            and (not query.any_tag or tags & set(query.any_tag))
            and not tags & set(query.exclude_tag)
        )

    def random_options(self):
        def some(values, most):
            return (
                self.random.sample(values, self.random.randint(1, most))
                if self.random.random() < 0.25
                else []
            )

        return {
            "k": self.random.choice([1, 5, 50]),
            "include_seen": self.random.random() < 0.3,
            "exclude": some(ITEMS, 15),
            "tag": some(TAGS, 2),
            "any_tag": some(TAGS, 2),
            "exclude_tag": some(TAGS, 2),
            "candidates": some([*ITEMS, "unheard of"], 20) or None,
        }


def check_list(brute_force, model, user, options):
    query = SessionQuery(user_id=user, **options)
    answer, vector = lists.recommend(model, query), brute_force.user_vector(user)
    eligible = [item for item in ITEMS if brute_force.is_eligible(item, user, query)]
    assert len(set(ids(answer))) == len(answer["items"]) == min(query.k, len(eligible))
    assert set(ids(answer)) <= set(eligible)
    assert (answer["source"] == "popular") == (vector is None)
    if vector is None:
        scores = {i: math.log1p(sum(i in brute_force.weights(user) for user in USERS)) for i in eligible}
    else:
        scores = {i: 0 if (v := brute_force.item_vector(i)) is None else float(v @ vector) for i in eligible}
    best = pytest.approx(sorted(scores.values(), reverse=True)[: query.k], rel=1e-3, abs=1e-3)
    assert [item["score"] for item in answer["items"]] == best
    assert [scores[item] for item in ids(answer)] == best
    return answer


def check_audience(brute_force, model, item):
    query = SessionQuery()
    if (vector := brute_force.item_vector(item)) is None or not brute_force.is_eligible(
        item, "nobody", query
    ):
        return
    embeddings = {
        user: brute_force.user_vector(user) for user in USERS if brute_force.is_eligible(item, user, query)
    }
    expected = {
        user: float(embedding @ vector) for user, embedding in embeddings.items() if embedding is not None
    }
    found = related.audience(model, AudienceQuery(item_id=item, k=len(USERS)))["users"]
    assert {user["user_id"]: user["score"] for user in found} == pytest.approx(expected, rel=1e-3, abs=1e-3)
    assert [user["score"] for user in found] == sorted((user["score"] for user in found), reverse=True)


@pytest.mark.parametrize("seed", range(5))
def test_answers_equal_brute_force_under_random_filters_writes_and_swaps(tmp_path, seed):
    random, settings = Random(seed), load_settings(home=tmp_path, events=EVENTS)
    with closing(open_store(settings)) as store:
        brute_force = BruteForce(store, settings, random)
        brute_force.post(50)
        brute_force.train()
        model = loading.load_live(store, settings, "default")
        changes = [brute_force.post] * 4 + [brute_force.edit] * 4 + [brute_force.delete_event] * 2
        changes += [brute_force.delete_item, brute_force.erase_user]
        for step in range(1, 41):
            for change in random.choices(changes, k=random.randint(1, 4)):
                change()
            loading.catch_up(store, model)
            if step % 20 == 0:
                brute_force.train()
                model = loading.load_live(store, settings, "default")
            users, options = random.sample(USERS, 3), brute_force.random_options()
            answers = [check_list(brute_force, model, user, options) for user in users]
            check_list(brute_force, model, "unknown", {"k": len(ITEMS)})
            check_audience(brute_force, model, random.choice(ITEMS))

            batch = lists.recommend_batch(model, BatchQuery(user_ids=users, **options))
            assert [ids(result) for result in batch] == [ids(answer) for answer in answers]
            if options.pop("candidates") is None and (listed := ids(answers[0])):
                del options["k"]
                asked = ExplanationQuery(user_id=users[0], item_id=listed[-1], **options)
                assert explanation.explain(model, asked)["rank"] == len(listed)
            if step % 5 == 4:
                restarted = loading.load_live(store, settings, "default")
                for query in (SessionQuery(user_id=user, k=50) for user in USERS):
                    assert lists.recommend(restarted, query) == lists.recommend(model, query)
