"""Small data with planted preferences: user u and item i belong to the groups u % GROUPS and i % GROUPS."""

from dataclasses import replace

import numpy as np

from priora.clock import NO_TIME
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Events, Interaction, Snapshot, Tags
from priora.data.vocabulary import Vocabulary
from priora.store.interactions import log
from priora_trainer.algorithms import find
from priora_trainer.training.pipeline import train
from priora_trainer.training.spec import TrainingSpec

GROUPS = 4


def snapshot_of(user_index, item_index, rating=np.nan, timestamp=NO_TIME):
    """IDs are "u0", "i0" and so on, and events arrive in the order given."""
    rows, users, items = len(user_index), max(user_index) + 1, max(item_index) + 1
    events = Events(
        np.array(user_index, np.int32),
        np.array(item_index, np.int32),
        np.zeros(rows, np.int32),
        np.full(rows, rating, np.float32),
        np.full(rows, timestamp, np.int64),
        [""],
    )
    ids = Vocabulary.of(f"u{n}" for n in range(users)), Vocabulary.of(f"i{n}" for n in range(items))
    return Snapshot(*ids, events, Tags.none(users), Tags.none(items), rows, np.arange(1, rows + 1))


def planted(target="ranking", users=240, items=80, seed=0):
    """Users interact with items of their own group; or rate any, and those of their own group higher."""
    rng = np.random.default_rng(seed)
    alike = np.arange(users)[:, None] % GROUPS == np.arange(items) % GROUPS
    chance = 0.4 if target == "rating" else np.where(alike, 0.6, 0.02)
    user_index, item_index = rng.permutation(np.argwhere(rng.random(alike.shape) < chance)).T
    if target == "ranking":
        return snapshot_of(user_index, item_index)
    rating = 2.5 + 2 * alike[user_index, item_index] + rng.normal(0, 0.5, len(user_index))
    return snapshot_of(user_index, item_index, rating)


def tagged(snapshot):
    users, items = (
        Tags.of([f"group {n % GROUPS}"] for n in range(len(ids))) for ids in (snapshot.users, snapshot.items)
    )
    return replace(snapshot, user_tags=users, item_tags=items)


def first(snapshot, rows):
    """The snapshot as it was after this many events."""
    events = snapshot.events.take(slice(rows))
    return replace(snapshot, events=events, position=rows, arrival=snapshot.arrival[:rows])


def shuffled(snapshot, start=0):
    """From this event on, the items are shuffled."""
    item_index = snapshot.events.item_index.copy()
    np.random.default_rng(0).shuffle(item_index[start:])
    return replace(snapshot, events=replace(snapshot.events, item_index=item_index))


def trained(algorithm, snapshot, *, evaluate=True, live=None, threads=1, **settings):
    spec = TrainingSpec(find(algorithm), FeedbackRules(), settings)
    return train(snapshot, spec, evaluate=evaluate, live=live, threads=threads)


def all_scores(model):
    return model.users.factors @ model.items.factors.T


def store_events(store, snapshot, rows=slice(None)):
    events = snapshot.events.take(rows)
    columns = events.user_index, events.item_index, events.rating.tolist()
    interactions = [
        Interaction(snapshot.users[user], snapshot.items[item], rating=None if np.isnan(rating) else rating)
        for user, item, rating in zip(*columns, strict=True)
    ]
    log.append(store, [interactions])
