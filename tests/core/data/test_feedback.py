from collections import defaultdict
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from priora.clock import DAY
from priora.data.feedback import EventType, FeedbackRules
from tests.core.tiny_model import events_of

TYPES = {"buy": EventType(weight=5), "view": EventType(repeatable=True), "hide": EventType(dislike=True)}
ROWS = st.lists(
    st.tuples(
        st.integers(0, 2),
        st.integers(0, 2),
        st.sampled_from(["", "buy", "view", "hide"]),
        st.none() | st.integers(1, 5),
        st.none() | st.integers(0, 3).map(lambda days: days * DAY),
    ),
    max_size=25,
)


def values_of(rules, rows, target, without=None):
    feedback = rules.feedback(events_of(rows), target, without)
    return dict(zip(zip(feedback.user_index, feedback.item_index, strict=True), feedback.values, strict=True))


def latest_ratings(rows):
    in_time = sorted(rows, key=lambda row: -1 if row[4] is None else row[4])
    return {(user, item): rating for user, item, _, rating, _ in in_time if rating is not None}


@given(ROWS)
def test_the_later_rating_counts_by_time_then_position(rows):
    assert values_of(FeedbackRules(TYPES), rows, "rating") == latest_ratings(rows)


@given(ROWS, st.none() | st.just(3), st.none() | st.just(["buy", ""]))
def test_positives_agree_with_a_plain_loop(rows, min_rating, train_on):
    counted = [row for row in rows if train_on is None or row[2] in train_on]
    refused = {row[:2] for row in rows if row[2] == "hide"}
    refused |= {
        pair for pair, rating in latest_ratings(counted).items() if min_rating and rating < min_rating
    }
    expected = defaultdict(float)
    for user, item, name, _, time in counted:
        if (user, item) not in refused:
            days = 0 if time is None else max(0, 2 - time / DAY)
            expected[user, item] += (5 if name == "buy" else 1) * 0.5**days
    rules = FeedbackRules(TYPES, train_on, min_rating, half_life_days=1, as_of=2 * DAY)
    found = values_of(rules, rows, "ranking")
    assert found == pytest.approx(expected)
    assert list(found) == sorted(found)


def test_a_purchase_outweighs_a_view_and_a_dislike_is_never_a_positive():
    rows = [
        (0, 0, "buy", None, None),
        (0, 1, "view", None, None),
        (0, 2, "view", None, 1),
        (0, 2, "hide", None, 0),
    ]
    assert values_of(FeedbackRules(TYPES), rows, "ranking") == {(0, 0): 5, (0, 1): 1}
    assert FeedbackRules(TYPES).seen(events_of(rows)).tolist() == [True, False, False, True]


@given(ROWS, st.sampled_from(["rating", "ranking"]))
def test_working_through_a_few_users_at_a_time_changes_nothing(rows, target):
    rows = sorted(rows, key=lambda row: row[0])
    at_once = values_of(FeedbackRules(TYPES), rows, target)
    with patch("priora.data.feedback._EVENTS_AT_ONCE", 3):
        assert values_of(FeedbackRules(TYPES), rows, target) == at_once
        first_hidden = values_of(FeedbackRules(TYPES), rows, target, np.arange(len(rows)) == 0)
    assert first_hidden == values_of(FeedbackRules(TYPES), rows[1:], target)
