"""The present by the log's own timestamps, so that an old export does not look dead."""

import numpy as np

from priora.clock import DAY, NO_TIME
from priora.data.arrays import Ints

_QUORUM = 20
_MAX_LEAD = 3 * DAY


class LogClock:
    """The latest times that different users have reached. One user alone never moves it.

    Its readings depend on which events it was given, and not on their order.
    """

    def __init__(self) -> None:
        self.latest = NO_TIME  # the latest time that two users have reached, or that the only user has
        self.now = NO_TIME  # `latest`, but for events over three days past what twenty users have reached
        self._times: dict[int, int] = {}  # of the twenty users who were active last
        self._floor = self._within_lead = NO_TIME
        self._beyond_lead: Ints = np.empty(0, np.int64)

    def advance(self, user_index: Ints, timestamp: Ints) -> None:
        later, times = (timestamp > self._floor).nonzero()[0], self._times
        if not len(later):
            return
        if len(later) > 1:
            later = later[timestamp[later].argsort()]
        for user, time in dict(
            zip(user_index[later].tolist(), timestamp[later].tolist(), strict=True)
        ).items():
            times[user] = max(time, times.get(user, NO_TIME))
        users = sorted(times, key=times.__getitem__, reverse=True)
        self.latest, waiting = times[users[:2][-1]], np.concatenate([self._beyond_lead, timestamp[later]])
        if len(users) >= _QUORUM:
            for user in users[_QUORUM:]:
                del times[user]
            self._floor = times[users[_QUORUM - 1]]
            is_within = waiting <= self._floor + _MAX_LEAD
            self._within_lead, waiting = (
                int(waiting.max(initial=self._within_lead, where=is_within)),
                waiting[~is_within],
            )
            self.now = min(self.latest, self._within_lead)
        self._beyond_lead = waiting


def present(user_index: Ints, timestamp: Ints) -> int:
    """The time from which these events' ages count, or 0 if they have no times."""
    clock = LogClock()
    for users, times in zip(
        *(np.array_split(c, len(c) // 65_536 + 1) for c in (user_index, timestamp)), strict=True
    ):
        clock.advance(users, times)
    return next((time for time in (clock.now, clock.latest) if time != NO_TIME), 0)
