from collections import Counter
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from priora import clock
from priora.data.fields import EARLIEST_SECONDS, LATEST_TIME
from priora.data.interactions import Events
from priora_service.dashboard.timeline import Timeline

NOW = 1_750_000_000 * clock.SECOND
NAMES = ["", "view", "apply"]
START_OF = {
    "hour": {},
    "day": {"hour": 0},
    "month": {"hour": 0, "day": 1},
    "year": {"hour": 0, "day": 1, "month": 1},
}


def events(rows, names=NAMES):
    times, kinds = np.array(rows, np.int64).reshape(-1, 2).T
    nobody = np.zeros(len(rows), np.int32)
    return Events(nobody, nobody, kinds.astype(np.int8), nobody.astype(np.float32), times, names)


def start_of(unit, time):
    return clock.to_datetime(time).replace(minute=0, second=0, microsecond=0, **START_OF[unit])


@st.composite
def logs(draw):
    reach = draw(st.sampled_from([2, 100, 3_000, 10**7])) * clock.DAY
    times = st.integers(max(NOW - reach, EARLIEST_SECONDS * clock.SECOND), min(NOW + reach, LATEST_TIME))
    return draw(st.lists(st.tuples(times | st.just(clock.NO_TIME), st.integers(0, 2)), max_size=30))


@given(logs(), logs(), st.sampled_from([None, 1, 7, 30, 1_000]))
def test_each_period_counts_what_the_calendar_puts_in_it(first, second, days):
    activity = Timeline().plus(events(first)).plus(events(second)).activity(days, NOW)

    unit, starts = activity["unit"], activity["starts"]
    timed = [(start_of(unit, time), NAMES[kind]) for time, kind in first + second if time != clock.NO_TIME]
    if days:
        earliest = clock.to_microseconds(clock.to_datetime(NOW) - timedelta(days=days, hours=-1))
        assert (starts[0], starts[-1]) == (start_of(unit, earliest), start_of(unit, NOW))
    expected = Counter(cell for cell in timed if not days or starts[0] <= cell[0] <= starts[-1])
    counted = {
        (start, series["event"]): count
        for series in activity["series"]
        for start, count in zip(starts, series["counts"], strict=True)
        if count
    }
    assert counted == expected
    assert activity["untimed"] == len(first + second) - len(timed)


@pytest.mark.parametrize(("days", "unit", "periods"), [(1, "hour", 24), (7, "hour", 168), (30, "day", 31)])
def test_a_short_span_gets_a_fine_unit(days, unit, periods):
    activity = Timeline().activity(days, NOW)
    assert (activity["unit"], len(activity["starts"])) == (unit, periods)


def test_rare_events_are_summed_into_one_series():
    rows = [(NOW, kind) for kind in range(8) for _ in range(kind + 1)]
    series = Timeline().plus(events(rows, list("abcdefgh"))).activity(None, NOW)["series"]
    assert [(one["event"], *one["counts"]) for one in series] == [
        *zip("hgfed", range(8, 3, -1), strict=True),
        (None, 6),
    ]
