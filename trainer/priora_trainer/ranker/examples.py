"""What a ranker learns from: at each moment, the features of what the user took up and of other items."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.data.arrays import Floats, Ints, grouping_order
from priora.data.interactions import Events
from priora.scoring.ranker import SavedNeighbours
from priora.scoring.signals.activity import Roles
from priora.scoring.signals.features import FEATURES
from priora.scoring.signals.signals import Profile, Signals
from priora.scoring.signals.trends import USERS, Trends, increments
from priora.scoring.top_k import INELIGIBLE
from priora_trainer.evaluation.replay import Replay
from priora_trainer.evaluation.replayed_lists import OnMoment
from priora_trainer.kernels.negatives import sample_list

LENGTH = 64
RESOLUTION = 512
"""Features are stored as 16-bit multiples of one over this. All are between -64 and 64."""

_ABSENT = -100.0  # the offset of a place that holds no item
_ENOUGH_LISTS, _MAX_LISTS_PER_MOMENT = 7_000, 4
_PROPOSALS = 60  # from each signal
_UNIFORM, _POPULAR = 6, 10  # negatives of each kind in a list; the rest are proposed by the signals
# Some users are shown as strangers, with little or none of their history, as the ranker serves those too.
_SHARE_OF_STRANGERS, _STRANGERS_HISTORIES = 0.1, (0, 0, 1, 2, 4, 8)
_NO_ITEMS = np.empty(0, np.int64)


class Examples(NamedTuple):
    """Lists of `LENGTH` items, each for one moment."""

    moments: Ints  # ascending
    features: Ints  # int16 (lists, FEATURES, LENGTH)
    offsets: Floats  # minus the log of each item's chance of being sampled
    targets: Floats  # each positive's share of its list

    def take(self, lists: Ints | slice) -> "Examples":
        return Examples(self.moments[lists], self.features[lists], self.offsets[lists], self.targets[lists])


class Situation(NamedTuple):
    """A user just before one moment. Items are numbered as a catalogue would."""

    profile: Profile
    scores: Floats  # for each item known by then: 0, or INELIGIBLE
    taken: Ints  # some may not be known yet


class SignalReplay:
    """The signals of a model of the past, moved through the future without the cost of a whole service."""

    def __init__(self, replay: Replay, past: Artifact, neighbours: SavedNeighbours, roles: Roles) -> None:
        model, history = past.model, past.history
        self.replay, self._model, self._roles, self._history = replay, model, roles, history
        self._numbers = history.item_numbers(model.items.ids)
        self._item_index, self._sizes = self._number_items()
        self._events, self._turns = self._of_future_users()
        self.items_in_past = len(self._numbers)
        self.signals = Signals(model, neighbours, Trends())
        self.signals.reserve(int(self._sizes[-1]))
        for block in roles.blocks(history, self._numbers):
            self.signals.trends.add_all(block)
        tags = replay.snapshot.item_tags
        is_placed_by_tags = (self._item_index >= len(model.items.ids)) & (np.diff(tags.indptr) > 0)
        for row in is_placed_by_tags.nonzero()[0].tolist():
            self.signals.taste.set_tags(self._item_index[row], tags[row])

    def situations(self, chosen: Ints, history_lengths: Ints | None = None) -> Iterator[Situation]:
        """Each of these ascending moments. A length other than -1 makes a stranger with so many events."""
        replay, signals, events, turns = self.replay, self.signals, self._events, self._turns
        moments, snapshot = replay.moments, replay.snapshot
        activity, own = self._roles.activity(events), self._roles.own(events)
        is_seen = replay.rules.seen(events)
        rows = np.empty(len(replay.future), np.int64)
        rows[turns[turns >= 0]] = (turns >= 0).nonzero()[0]
        new, done = increments(activity, rows), 0
        starts = events.user_index.searchsorted(np.arange(len(snapshot.users) + 1)).tolist()
        all_scores = np.zeros(self._sizes[-1], np.float32)
        for number, moment in enumerate(chosen.tolist()):
            known, user = int(moments.known[moment]), int(moments.user_index[moment])
            if known > done:
                signals.trends.add(new.part(done, known))
                signals.neighbours.add(activity, rows[done:known])
                done = known
            start = first = starts[user]
            stop = start + int(turns[start : starts[user + 1]].searchsorted(known))
            row = self._model.users.ids.row(snapshot.users[user])
            if history_lengths is not None and history_lengths[number] >= 0:
                row, first = None, max(start, stop - history_lengths[number])
            tags = () if row is not None else snapshot.user_tags[user]
            size, factors = int(self._sizes[known]), signals.taste.of_user(row, tags)
            profile = signals.profile(own.take(slice(first, stop)), factors, row is not None, size)
            excluded = own.items[start:stop][is_seen[start:stop]]
            all_scores[excluded] = INELIGIBLE
            yield Situation(profile, all_scores[:size], self._item_index[moments.relevant(moment)])
            all_scores[excluded] = 0

    def _number_items(self) -> tuple[Ints, Ints]:
        """Each snapshot item's index, and how many items are known after each number of future events."""
        future, rows = self.replay.future.item_index, self._history.items.rows(self.replay.snapshot.items)
        index = np.where(rows >= 0, self._numbers[rows], -1).astype(np.int32)
        items, firsts = np.unique(future, return_index=True)
        firsts = np.sort(firsts[index[items] < 0])
        index[future[firsts]] = len(self._numbers) + np.arange(len(firsts))
        return index, len(self._numbers) + firsts.searchsorted(np.arange(len(future) + 1))

    def _of_future_users(self) -> tuple[Events, Ints]:
        """The events of those who act in the future, user by user; and each one's turn there, or -1."""
        replay, whole = self.replay, self.replay.snapshot.events
        is_active = np.zeros(len(replay.snapshot.users), bool)
        is_active[replay.future.user_index] = True
        past = (is_active[whole.user_index] & ~replay.is_future).nonzero()[0].astype(np.uint32)
        rows = np.concatenate([past, replay.rows.astype(np.uint32)])
        order = grouping_order(whole.user_index[rows])
        events = whole.take(rows[order])
        events.item_index[:] = self._item_index[events.item_index]
        return events, (order.astype(np.int32) - len(past)).clip(-1)


def collect(source: SignalReplay, chosen: Ints, on_moment: OnMoment) -> Examples:
    """The examples of these ascending moments. If those are few, each gives several lists."""
    rng, signals = np.random.default_rng(0), source.signals
    repeats = min(math.ceil(_ENOUGH_LISTS / len(chosen)), _MAX_LISTS_PER_MOMENT)
    lists = repeats * len(chosen)
    features = np.empty((lists, len(FEATURES), LENGTH), np.int16)
    offsets, targets = np.full((lists, LENGTH), _ABSENT, np.float32), np.zeros((lists, LENGTH), np.float32)
    is_stranger = rng.random(len(chosen)) < _SHARE_OF_STRANGERS
    lengths = np.where(is_stranger, rng.choice(_STRANGERS_HISTORIES, len(chosen)), -1)
    users = signals.trends.counts.tallies[: source.items_in_past, USERS] + 1.0
    popular = rng.choice(len(users), (lists, _POPULAR), p=users / users.sum())
    missed = np.append((1 - users / users.sum()) ** _POPULAR, 1)
    for number, (profile, scores, taken) in enumerate(source.situations(chosen, lengths)):
        on_moment(number, len(chosen))
        proposed, known = signals.propose(profile, scores, _NO_ITEMS, _PROPOSALS), taken[taken < len(scores)]
        for at in range(number * repeats, (number + 1) * repeats):
            draws = proposed.copy(), popular[at], scores, missed, _UNIFORM, rng.random(LENGTH)
            items = sample_list(known, len(taken) - len(known), *draws, offsets[at], targets[at])
            features[at, :, : len(items)] = np.rint(signals.features(profile, items) * RESOLUTION)
            features[at, :, len(items) :] = features[at, :, :1]
    return Examples(chosen.repeat(repeats), features, offsets, targets)
