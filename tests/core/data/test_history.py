import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from priora.data import paging
from priora.data.interactions import History
from tests.trainer.synthetic import snapshot_of


@given(st.lists(st.lists(st.integers(0, 5), min_size=3, max_size=3), min_size=1, max_size=3))
def test_a_history_is_grouped_by_user_though_each_run_of_events_is_sorted(runs):
    users = np.sort(runs).ravel()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paging, "_NUMBERS_AT_ONCE", 3)
        history = History.of(snapshot_of(users, np.arange(len(users))))
    found = np.split(history.events.item_index, history.indptr[1:-1])
    assert [*map(list, found)] == [list(np.flatnonzero(users == user)) for user in range(users.max() + 1)]
