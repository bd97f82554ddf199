"""A short check, before a fit, of what is off in the data. It only reports; the gate decides."""

from collections.abc import Iterator

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.clock import DAY, NO_TIME, to_datetime
from priora.data.anomalies import Anomaly, unknown_events
from priora.data.arrays import Floats, Ints, Mask, count_each, pair_keys
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Events
from priora.data.paging import paged_runs
from priora_trainer.execution.partitions import Parts, concatenated, each, total
from priora_trainer.log import (
    Log,
    both,
    count_by_item,
    count_by_name,
    count_by_user,
    event_count,
    latest_time,
    of_users,
    unseen_by,
)

_NAMED = 5
_MIN_SIZE_TO_COLLAPSE = 100
_MIN_SHARE_ON_KNOWN_ITEMS, _MIN_UNUSUAL_RATINGS = 0.01, 20
_WEEKS_COMPARED, _MIN_SHARE_OF_USUAL_DAY = 4, 1 / 5
# A crawler has many times the interactions of a busy user, who is at this quantile; or most of the catalogue.
_BUSY, _TIMES_THE_ITEMS, _TIMES_THE_EVENTS, _MIN_ITEMS, _MIN_EVENTS = 0.95, 20, 50, 300, 1_000
_MOST_OF_CATALOGUE, _TIMES_THE_MEDIAN, _MIN_CATALOGUE = 0.75, 4, 50


def check(snapshot: Log, rules: FeedbackRules, live: Artifact | None) -> list[Anomaly]:
    """Outliers, new data unlike the old, unknown events, a collapse in volume, and crawlers."""
    return [
        *_outliers(snapshot.events, rules),
        *(_unlike_before(snapshot, rules, live) if live else ()),
        *unknown_events(count_by_name(snapshot.events), rules),
        *_fewer_stored(snapshot, live),
        *_fewer_arriving(snapshot.events),
        *_crawlers(snapshot, rules),
    ]


def has_collapsed(before: int, now: int) -> bool:
    return before >= _MIN_SIZE_TO_COLLAPSE and now < before / 2


def has_other_items(snapshot: Log, live: Artifact) -> bool:
    """Whether the catalogue has grown by half, and hardly any new interaction is on an older item."""
    if len(snapshot.items) < max(1.5 * len(live.history.items), _MIN_CATALOGUE):
        return False
    if (unseen := unseen_by(live, snapshot)) is None:
        return False
    counts = count_by_item(snapshot.events, unseen, len(snapshot.items))
    on_known = counts[live.history.items.rows(snapshot.items) >= 0]
    return bool(on_known.sum() < _MIN_SHARE_ON_KNOWN_ITEMS * counts.sum())


def _unlike_before(snapshot: Log, rules: FeedbackRules, live: Artifact) -> Iterator[Anomaly]:
    unseen, before = unseen_by(live, snapshot), live.history.events
    if unseen is None or len(before) < _MIN_SIZE_TO_COLLAPSE:
        return
    if has_other_items(snapshot, live):
        yield Anomaly(
            "Hardly any new interaction is on an item from before. Check that the IDs have not changed."
        )
    if live.model.target == "rating":
        ends = [_ends(rules.ratings(before.take(rows))) for rows in paged_runs(before.rating)]
        low, high = usual = _ends(np.concatenate(ends))

        def unusual(own: Events, is_new: Mask) -> Floats:
            new = rules.ratings(own)[is_new]
            return new.compress((new < low) | (new > high))

        if len(outside := concatenated(each(unusual, snapshot.events, unseen))) >= _MIN_UNUSUAL_RATINGS:
            now, earlier = _range(outside), _range(usual)
            problem = f"{len(outside):,} new ratings, from {now}, are outside the earlier range of {earlier}."
            yield Anomaly(f"{problem} `rating_scale` in priora.toml leaves them out.")


def _outliers(events: Parts[Events], rules: FeedbackRules) -> Iterator[Anomaly]:
    if rules.rating_scale is None:
        return

    def left_out(own: Events) -> Floats:
        is_outside = np.isnan(rules.ratings(own)) & ~np.isnan(own.rating)
        return own.rating.compress(is_outside & own.by_name(rules.trains_on, bool))

    if len(outside := concatenated(each(left_out, events))):
        kept = concatenated(each(lambda own: _ends(rules.ratings(own)), events))
        values, counts = np.unique(outside, return_counts=True)
        named = ", ".join(map(_number, values[(-counts).argsort(kind="stable")[:_NAMED]]))
        subject = "1 rating is" if len(outside) == 1 else f"{len(outside):,} ratings are"
        others = "" if np.isnan(kept).all() else f" The others run from {_range(kept)}."
        more = ", ..." if len(values) > _NAMED else ""
        problem = f"{subject} outside the scale, and left out: {named}{more}."
        yield Anomaly(f"{problem}{others} `rating_scale` in priora.toml declares the range.")


def _ends(ratings: Floats) -> Floats:
    """The lowest and the highest rating, or NaN if there is none."""
    return np.array([np.fmin.reduce(ratings), np.fmax.reduce(ratings)])


def _range(ratings: Floats) -> str:
    return " to ".join(map(_number, _ends(ratings)))


def _number(rating: np.float32) -> str:
    """A rating as it was sent, or to the seven digits of it that a model holds."""
    if rating.is_integer() and abs(rating) < 1e15:
        return f"{'about ' if abs(rating) > 2**24 else ''}{int(rating)}"
    return str(rating)


def _fewer_stored(snapshot: Log, live: Artifact | None) -> Iterator[Anomaly]:
    if live and has_collapsed(before := len(live.history.events), now := event_count(snapshot)):
        yield Anomaly(f"The data has collapsed from {before:,} interactions to {now:,}.")


def _fewer_arriving(events: Parts[Events]) -> Iterator[Anomaly]:
    """Compare the log's last day with the same day of earlier weeks, since weekends may be quiet."""
    if (last := latest_time(events)) == NO_TIME:
        return
    days = 7 * _WEEKS_COMPARED + 1
    by_age = total(
        lambda own: count_each((last - own.timestamp[own.timestamp > last - days * DAY]) // DAY, days), events
    )
    today, *earlier = np.trim_zeros(by_age, "b")[::7].tolist()
    usual = sorted(earlier)[(len(earlier) - 1) // 2] if earlier else 0
    if usual >= _MIN_SIZE_TO_COLLAPSE and today < _MIN_SHARE_OF_USUAL_DAY * usual:
        yield Anomaly(
            f"The volume has collapsed: the day up to {to_datetime(last):%Y-%m-%d %H:%M} UTC has {today:,}"
            f" of its weekday's usual {usual:,} interactions. Check that they are still being sent."
        )


def _crawlers(snapshot: Log, rules: FeedbackRules) -> Iterator[Anomaly]:
    events, catalogue = snapshot.events, len(snapshot.items)
    counts = count_by_user(events, is_positive := each(rules.positives, events))
    if not counts.any():
        return
    median, busy = np.quantile(counts[counts > 0], [0.5, _BUSY], method="lower").tolist()
    most_of_catalogue = max(_MOST_OF_CATALOGUE * catalogue, _TIMES_THE_MEDIAN * median, _MIN_CATALOGUE)
    many_items = min(max(_TIMES_THE_ITEMS * busy, _MIN_ITEMS), most_of_catalogue)
    is_crawler = np.zeros(len(counts), bool)
    suspects = both(of_users(events, counts >= many_items), is_positive)
    is_crawler[concatenated(each(_with_many_items, events, suspects, many_items))] = True
    crawlers = np.flatnonzero(is_crawler | (counts >= max(_TIMES_THE_EVENTS * busy, _MIN_EVENTS)))
    if len(crawlers):
        subject = (
            "1 user looks like a crawler"
            if len(crawlers) == 1
            else f"{len(crawlers):,} users look like crawlers"
        )
        evidence = f"with {counts[crawlers].sum():,} interactions, where the median user has {median:,}"
        busiest = crawlers[(-counts[crawlers]).argsort(kind="stable")[:_NAMED]]
        message = f"{subject}, {evidence}. Erase any that is not a person."
        yield Anomaly(message, [snapshot.users[user] for user in busiest.tolist()])


def _with_many_items(events: Events, chosen: Mask, many: float) -> Ints:
    """The users whose chosen events are on at least so many items."""
    pairs = np.unique(pair_keys(events.user_index[chosen], events.item_index[chosen]))
    users, items = np.unique_counts(pairs >> 32)
    return users[items >= many]
