"""What a check of the training data found to be off."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from priora.data.feedback import FeedbackRules

DATA_CHECK = "data_check"
"""The key, in a version's metrics, of those of its warnings that come from the check of its data."""

_EVENTS_NAMED = 5


class Anomaly(NamedTuple):
    """A warning about the data. The users that it names are kept apart, for an erasure to remove."""

    message: str
    user_ids: Sequence[str] = ()

    def __str__(self) -> str:
        named = ", ".join(map(repr, self.user_ids))
        return f"{self.message} Look at {named}." if named else self.message


def unknown_events(counts: Mapping[str, float], rules: FeedbackRules) -> list[Anomaly]:
    """Where events are configured, those among the counted names that are not listed, the commonest first."""
    listed = {name.casefold(): name for name in (*rules.event_types, *(rules.train_on or ()))}
    known = {"", *rules.event_types, *(rules.train_on or ())}
    unknown = [name for name, count in counts.items() if count and name not in known and rules.event_types]
    unknown.sort(key=lambda name: (-counts[name], name))
    effect = "this model ignores it" if rules.train_on else "it counts as a like"
    found = []
    for name in unknown[:_EVENTS_NAMED]:
        [nearest] = get_close_matches(name.casefold(), listed, 1, cutoff=0)
        problem = f"The event {name!r} is not in [events], so {effect}."
        found.append(Anomaly(f"{problem} The nearest name there is {listed[nearest]!r}."))
    if len(unknown) > _EVENTS_NAMED:
        found.append(Anomaly(f"More than {_EVENTS_NAMED} event names are not in [events]."))
    return found
