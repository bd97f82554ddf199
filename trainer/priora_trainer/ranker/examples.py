"""What a ranker learns from: at each moment, the features of what the user took up and of other items."""

import math
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.data.arrays import Floats, Ints, grouping_order
from priora.data.interactions import Events, History, catalogue_indices
from priora.data.vocabulary import Vocabulary
from priora.scoring.signals.activity import Roles
from priora.scoring.signals.features import width
from priora.scoring.signals.signals import Profile, Signals
from priora.scoring.signals.trends import USERS, Trends, increments
from priora.scoring.top_k import INELIGIBLE
from priora_trainer.evaluation.replay import Replay
from priora_trainer.evaluation.replayed_lists import OnMoment
from priora_trainer.kernels.negatives import sample_list
from priora_trainer.ranker.cold_items import ColdItems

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
    offsets: Floats  # minus the log of each item's chance of being drawn as a negative, positives included
    targets: Floats  # each positive's share of its list

    def take(self, lists: Ints | slice) -> "Examples":
        return Examples(self.moments[lists], self.features[lists], self.offsets[lists], self.targets[lists])

    @property
    def last_places(self) -> tuple[Ints, Ints]:
        """Each list and its last place, which in a real one stands for all the items that nobody has had."""
        return np.arange(len(self.offsets)), (self.offsets > _ABSENT).sum(axis=1) - 1

    def sample(self, lists: int) -> tuple["Examples", Floats]:
        """At most so many lists, evenly spaced, and their features as one column for each place."""
        some = self.take(slice(None, None, len(self.moments) // lists + 1))
        return some, np.hstack(list(some.features)).astype(np.float32) / RESOLUTION

    def of_negatives(self, log_weights: Floats) -> Floats:
        """These logarithms, one for each place, with the weight of a positive's place taken to nothing."""
        return np.where(self.targets > 0, _ABSENT, log_weights)

    def before(self, moment: int) -> "Examples":
        return self.take(slice(self.moments.searchsorted(moment)))


class Situation(NamedTuple):
    """A user just before one moment. Items are numbered as a catalogue would."""

    profile: Profile
    scores: Floats  # for each item known by then: 0, or INELIGIBLE
    taken: Ints  # some may not be known yet
    is_trained: bool


class SignalReplay:
    """The signals of a model of the past, moved through the future without the cost of a whole service.

    The model's history is from `Replay.history`, with the trends of the whole past. It is copied, not kept.
    """

    def __init__(self, replay: Replay, past: Artifact) -> None:
        assert past.ranker is not None and past.history.trends is not None
        model, history, roles = past.model, past.history, Roles(past.rules, past.ranker.event_types)
        self.replay, self._model, self._roles = replay, model, roles
        self._numbers = catalogue_indices(history.items, model.items.ids)
        self._item_index, self._sizes = self._number_items(history.items)
        self._events, self._turns = self._by_user(history)
        self.items_in_past = len(self._numbers)
        self.signals = Signals(model, past.ranker, Trends(past.rules.half_life_days))
        self.signals.trends.restore(deepcopy(past.history.trends))
        self.signals.reserve(int(self._sizes[-1]))
        self.cold: ColdItems | None = None
        if model.content and (content := replay.snapshot.content):
            rows = (self._item_index >= 0).nonzero()[0]
            self.cold = ColdItems(self.signals, model, content.take(rows[self._item_index[rows].argsort()]))

    def situations(self, chosen: Ints, history_lengths: Ints | None = None) -> Iterator[Situation]:
        """Each of these ascending moments. A length other than -1 makes a stranger with so many events."""
        replay, signals, events, turns = self.replay, self.signals, self._events, self._turns
        moments, snapshot = replay.moments, replay.snapshot
        activity, own = self._roles.activity(events), self._roles.own(events)
        is_seen = replay.rules.seen(events)
        rows = np.empty(len(replay.future), np.int64)
        rows[turns[turns >= 0]] = (turns >= 0).nonzero()[0]
        new, done = increments(activity, rows), 0
        starts = events.user_index.searchsorted(np.arange(len(snapshot.users) + 1, dtype=np.int32))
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
            yield Situation(
                profile, all_scores[:size], self._item_index[moments.relevant(moment)], row is not None
            )
            all_scores[excluded] = 0

    def _number_items(self, past_items: Vocabulary) -> tuple[Ints, Ints]:
        """Each snapshot item's index, and how many items are known after each number of future events."""
        future, rows = self.replay.future.item_index, past_items.rows(self.replay.snapshot.items)
        index = np.where(rows >= 0, self._numbers[rows], -1).astype(np.int32)
        items, firsts = np.unique(future, return_index=True)
        firsts = np.sort(firsts[index[items] < 0])
        index[future[firsts]] = len(self._numbers) + np.arange(len(firsts))
        return index, len(self._numbers) + firsts.searchsorted(np.arange(len(future) + 1))

    def _by_user(self, history: History) -> tuple[Events, Ints]:
        """The history's events and the future's, user by user; and each one's turn in the future, or -1."""
        past, turns = history.events, grouping_order(self.replay.future.user_index)
        future = self.replay.future.take(turns)
        merged = partial(np.insert, obj=history.indptr[future.user_index + 1])
        events = Events(
            merged(past.user_index, values=future.user_index),
            merged(self._numbers[past.item_index], values=self._item_index[future.item_index]),
            merged(past.event_index, values=future.event_index),
            merged(past.rating, values=future.rating),
            merged(past.timestamp, values=future.timestamp),
            past.event_names,
            None if past.weight is None else merged(past.weight, values=future.weight),
        )
        return events, merged(np.broadcast_to(np.int32(-1), len(past)), values=turns)


def collect(source: SignalReplay, chosen: Ints, on_moment: OnMoment) -> tuple[Examples, Examples | None]:
    """The examples of these ascending moments, and any of cold items. If they are few, each gives several."""
    rng, signals, cold = np.random.default_rng(0), source.signals, source.cold
    repeats = min(math.ceil(_ENOUGH_LISTS / len(chosen)), _MAX_LISTS_PER_MOMENT)
    lists = repeats * len(chosen)
    real, hidden = _Lists(lists, width(cold is not None)), _Lists(_ENOUGH_LISTS if cold else 0, width(True))
    is_stranger = rng.random(len(chosen)) < _SHARE_OF_STRANGERS
    lengths = np.where(is_stranger, rng.choice(_STRANGERS_HISTORIES, len(chosen)), -1)
    users = signals.trends.counts.tallies[: source.items_in_past, USERS] + 1.0
    popular = rng.choice(len(users), (lists, _POPULAR), p=users / users.sum())
    missed = np.append((1 - users / users.sum()) ** _POPULAR, 1)
    for number, (profile, scores, taken, is_trained) in enumerate(source.situations(chosen, lengths)):
        on_moment(number, len(chosen))
        proposed, known = signals.propose(profile, scores, _NO_ITEMS, _PROPOSALS), taken[taken < len(scores)]
        for at in range(number * repeats, (number + 1) * repeats):
            draws = proposed.copy(), popular[at], scores, missed, _UNIFORM, rng.random(LENGTH)
            items = sample_list(known, len(taken) - len(known), *draws, *real.next_weights())
            real.add(chosen[number], signals.features(profile, items))
            is_due = hidden.size < _ENOUGH_LISTS * (at + 1) // lists
            if (
                cold
                and is_due
                and (found := cold.sample_list(profile.events, taken, *hidden.next_weights(), rng))
            ):
                user = cold.profile(found.history, is_trained, len(scores))
                hidden.add(chosen[number], signals.features(user, found.items))
    return real.finished(), hidden.finished() if hidden.size else None


class _Lists:
    """Examples that are being collected."""

    def __init__(self, room: int, inputs: int) -> None:
        offsets, targets = np.full((room, LENGTH), _ABSENT, np.float32), np.zeros((room, LENGTH), np.float32)
        features = np.empty((room, inputs, LENGTH), np.int16)
        self.size, self._examples = 0, Examples(np.empty(room, np.int64), features, offsets, targets)

    def next_weights(self) -> tuple[Floats, Floats]:
        """The offsets and the targets of the next list, to be filled in."""
        return self._examples.offsets[self.size], self._examples.targets[self.size]

    def add(self, moment: int, found: Floats) -> None:
        features, length = self._examples.features[self.size], found.shape[1]
        features[:, :length] = np.rint(found[: len(features)] * RESOLUTION)
        features[:, length:] = features[:, :1]
        self._examples.moments[self.size] = moment
        self.size += 1

    def finished(self) -> Examples:
        return self._examples.take(slice(self.size))
