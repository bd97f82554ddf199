"""The rules that turn events into ratings or weights, for both training and fold-in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from priora.clock import DAY, NO_TIME
from priora.data.arrays import Floats, Ints, Mask, pair_order
from priora.data.interactions import Events

Target: TypeAlias = Literal["rating", "ranking"]
"""What a model's scores mean: a predicted rating, or only an order."""

# However old an event is, it leaves its item a positive.
_MAX_HALVINGS = 20
# A lighter interaction counts as this, so that ratios of weights stay within float32.
_MIN_WEIGHT = 1e-6
_EVENTS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class EventType:
    """How the events of one name count."""

    weight: float = 1.0
    dislike: bool = False  # never a positive, and the item is never recommended to that user
    repeatable: bool = False  # the item stays recommendable


_UNLISTED = EventType()


@dataclass(frozen=True, eq=False)
class Feedback:
    """One value for each pair of user and item, sorted by user and then item."""

    user_index: Ints
    item_index: Ints
    values: Floats  # float32: the latest rating, or the summed weight of the pair's events
    latest_event: Ints  # the row, in the events, of the pair's latest event that counts


@dataclass(frozen=True)
class FeedbackRules:
    """Which events a model learns from, and how much each weighs."""

    event_types: Mapping[str, EventType] = field(default_factory=dict)
    train_on: Sequence[str] | None = None  # None is every event
    min_rating: float | None = None  # a ranking model takes no lower-rated item as a positive
    half_life_days: float | None = None
    as_of: int = 0  # the time from which ages are measured
    rating_scale: Sequence[float] | None = None  # the lowest and highest rating; one outside counts as none

    def feedback(self, events: Events, target: Target, without: Mask | None = None) -> Feedback:
        """The feedback that these events give. `without` marks events to skip, such as those held out."""
        if without is None and len(events) <= _EVENTS_AT_ONCE:
            return self._feedback(events, target)
        parts = (vars(part).values() for part in self.feedback_in_parts(events, target, without))
        return Feedback(*map(np.concatenate, zip(*parts, strict=True)))

    def feedback_in_parts(
        self,
        events: Events,
        target: Target,
        without: Mask | None = None,
        run_all: Callable[..., Iterable[Feedback]] = map,
    ) -> Iterable[Feedback]:
        """As `feedback`, a few users at a time, which keeps the working arrays in the processor's cache.

        `run_all` may be a thread pool's `map`.
        """

        def part(run: slice) -> Feedback:
            if without is None or not without[run].any():
                found = self._feedback(events.take(run), target)
                return replace(found, latest_event=run.start + found.latest_event)
            rows = run.start + np.flatnonzero(~without[run])
            found = self._feedback(events.take(rows), target)
            return replace(found, latest_event=rows[found.latest_event])

        return run_all(part, events.user_runs(_EVENTS_AT_ONCE))

    def type_of(self, event_name: str) -> EventType:
        return self.event_types.get(event_name, _UNLISTED)

    def is_positive(self, event_name: str) -> bool:
        """Whether an event of this name counts in its item's favour."""
        kind = self.type_of(event_name)
        return self.trains_on(event_name) and kind.weight > 0 and not kind.dislike

    def positives(self, events: Events) -> Mask:
        """Which events count in their item's favour, by their names and their own weights."""
        return events.unless_weightless(events.by_name(self.is_positive, bool))

    def trains_on(self, event_name: str) -> bool:
        return self.train_on is None or event_name in self.train_on

    def is_like(self, other: "FeedbackRules") -> bool:
        """Whether the rules are the same, however they are written and whenever ages count from."""
        return self._canonical() == other._canonical()

    def ratings(self, events: Events) -> Floats:
        """The events' ratings, with NaN for none and for one outside the scale."""
        if self.rating_scale is None:
            return events.rating
        low, high = np.array(self.rating_scale, np.float32)
        return np.where((low <= events.rating) & (events.rating <= high), events.rating, np.float32(np.nan))

    def usable(self, events: Events, target: Target) -> Mask:
        """Which events a model of this target learns from: those with a rating, or else the positives."""
        usable: Mask = events.by_name(self.trains_on, bool) if target == "rating" else self.positives(events)
        if target == "rating":
            usable &= ~np.isnan(self.ratings(events))
        elif self.min_rating is not None:
            usable &= ~(self.ratings(events) < self.min_rating)
        return usable

    def disliked(self, events: Events) -> Mask:
        return events.by_name(lambda name: self.type_of(name).dislike, bool)

    def seen(self, events: Events) -> Mask:
        """The events that take their item off that user's lists."""
        return events.by_name(lambda name: (kind := self.type_of(name)).dislike or not kind.repeatable, bool)

    def _feedback(self, events: Events, target: Target) -> Feedback:
        pair = events.pairs()
        counts = events.by_name(self.trains_on, bool)
        rated = counts & ~np.isnan(self.ratings(events))
        if target == "rating":
            rows, last = _by_pair(pair, events.timestamp, rated)
            latest, values = rows[last], events.rating[rows[last]]
        else:
            weights = self._weights(events)
            vetoed = pair[self.disliked(events)]
            if self.min_rating is not None:
                rows, last = _by_pair(pair, events.timestamp, rated)
                vetoed = np.append(vetoed, pair[rows[last]][events.rating[rows[last]] < self.min_rating])
            if len(vetoed):
                counts &= ~np.isin(pair, vetoed)
            rows, last = _by_pair(pair, events.timestamp, counts & (weights > 0))
            latest = rows[last]
            values = np.add.reduceat(weights[rows], _is_first(last).nonzero()[0])
        return Feedback(events.user_index[latest], events.item_index[latest], values, latest)

    def _canonical(self) -> tuple[object, ...]:
        types = {name: kind for name, kind in self.event_types.items() if kind != _UNLISTED}
        return (
            types,
            set(self.train_on or ()),
            self.min_rating,
            self.half_life_days,
            *(self.rating_scale or ()),
        )

    def _weights(self, events: Events) -> Floats:
        weights: Floats = events.by_name(lambda name: self.type_of(name).weight, np.float32)
        if events.weight is not None:
            weights *= events.weight.clip(_MIN_WEIGHT) * (events.weight > 0)
        if self.half_life_days is not None:
            age = self.as_of - np.where(events.timestamp == NO_TIME, self.as_of, events.timestamp)
            weights *= np.exp2(-np.clip(age / (self.half_life_days * DAY), 0, _MAX_HALVINGS))
        return weights


def _by_pair(pair: Ints, timestamp: Ints, chosen: Mask) -> tuple[Ints, Mask]:
    """The chosen rows ordered by pair, time and position, and which of them is the last of its pair."""
    rows = chosen.nonzero()[0]
    rows = rows[pair_order(pair[rows])]
    ordered = pair[rows]
    last = np.ones(len(rows), bool)
    last[:-1] = ordered[1:] != ordered[:-1]
    # Most pairs occur once, and most events are stored in time order, so few are sorted a second time.
    followed = (~last).nonzero()[0]
    if (timestamp[rows[followed]] > timestamp[rows[followed + 1]]).any():
        repeated = (~(last & _is_first(last))).nonzero()[0]
        rows[repeated] = rows[repeated][np.lexsort((timestamp[rows[repeated]], ordered[repeated]))]
    return rows, last


def _is_first(is_last: Mask) -> Mask:
    return np.concatenate([is_last[-1:], is_last[:-1]])  # `np.roll` takes ten times as long on a few events
