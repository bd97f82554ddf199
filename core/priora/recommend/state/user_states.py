"""The users: where each lies in a model's space, and what each must not be shown."""

from collections import OrderedDict
from collections.abc import Sequence, Sized
from heapq import nlargest
from itertools import count
from typing import NamedTuple

import numpy as np

from priora import clock
from priora.artifacts.artifact import Artifact
from priora.data.arrays import Floats, Ints
from priora.data.feedback import Feedback, FeedbackRules
from priora.data.interactions import Events
from priora.recommend.answers import Source
from priora.recommend.queries import Liked, SessionEvent
from priora.recommend.state.histories import Histories, joined
from priora.recommend.state.item_catalogue import Shelf
from priora.recommend.state.item_factors import Space
from priora.scoring.embeddings import Embeddings, Observations

_CACHED_PROFILES = 10_000
_NOTHING = np.empty(0, np.int32)


class Profile(NamedTuple):
    source: Source
    row: Embeddings
    seen: Ints = _NOTHING
    disliked: Ints = _NOTHING  # these are among the seen too

    def barred(self, include_seen: bool) -> Ints:
        return self.disliked if include_seen else self.seen


class _Cached(NamedTuple):
    profile: Profile
    revision: int | None
    space_revision: int | None  # None unless the user has met a new item, whose place may move


class People:
    def __init__(
        self, artifact: Artifact, rules: FeedbackRules, shelf: Shelf, space: Space, histories: Histories
    ) -> None:
        self.revisions: dict[str, int] = {}  # of those changed since training, or known only by their tags
        self._model = artifact.model
        self._rules = rules
        self._shelf, self._space, self._histories = shelf, space, histories
        self._tags: dict[str, tuple[str, ...]] = {}  # of users who have no row in the model
        self._tags_by_row: list[tuple[str, ...]] = [()] * len(self._model.users.ids)
        self._tag_sets: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._next_revision = count().__next__
        self._cache: OrderedDict[str, _Cached] = OrderedDict()
        self._stranger = Profile("popular", self._model.fold_in_user())
        self._all_events_are_alike = not any(t.dislike or t.repeatable for t in rules.event_types.values())

    def profile(self, user_id: str | None, session: Sequence[SessionEvent] = ()) -> Profile:
        if session:
            return self._derive(user_id or "", session)[0]
        if user_id is None:
            return self._stranger
        revision, cache, space_revision = self.revisions.get(user_id), self._cache, self._space.revision
        if revision is None and (row := self._model.users.ids.row(user_id)) is not None:
            return self._as_trained(user_id, row)
        if revision is None and not self._histories.length(user_id):
            return self._stranger
        if cached := self._cached(user_id):
            return cached
        profile, met_new_items = self._derive(user_id, ())
        cache[user_id] = _Cached(profile, revision, space_revision if met_new_items else None)
        if len(cache) > _CACHED_PROFILES:
            cache.popitem(last=False)
        return profile

    def cost(self, user_id: str | None, session: Sized = ()) -> int:
        """The events that `profile` has to fold in. Under a posterior, each counts once for every draw."""
        if not session and (user_id not in self.revisions or self._cached(user_id)):
            return 0
        draws = self._model.items.embeddings.draws
        return (self._histories.length(user_id or "") + len(session)) * (
            1 if draws is None else draws.shape[1]
        )

    def unplaced(self, user_id: str) -> Profile:
        """What a user has seen and has disliked, without the cost of placing them."""
        return Profile("popular", self._stranger.row, *self._barred(joined(self._histories.of(user_id))))

    def latest_changed(self, at_most: int) -> list[str]:
        revisions = self.revisions.copy()
        return nlargest(at_most, revisions, key=revisions.__getitem__)

    def trained_row(self, user_id: str) -> int | None:
        return None if user_id in self._histories.erased else self._model.users.ids.row(user_id)

    def telling(self, feedback: Feedback) -> Feedback:
        """The feedback on items whose places say something about a user."""
        new = (feedback.item_index >= self._shelf.trained).nonzero()[0].tolist()
        blank = [at for at in new if self._space.source(int(feedback.item_index[at])) == "popular"]
        if not blank:
            return feedback
        return Feedback(*(np.delete(column, blank) for column in vars(feedback).values()))

    def place(self, user_id: str, item_index: Ints, values: Floats) -> Embeddings:
        is_new = item_index >= self._shelf.trained
        if is_new.any():
            # Workers may number new items differently, and must still sum in one order.
            keys = item_index.astype(np.int64)
            keys[is_new] = (
                self._shelf.trained + self._shelf.new_fingerprints[keys[is_new] - self._shelf.trained]
            )
            order = keys.argsort()
            item_index, values, is_new = item_index[order], values[order], is_new[order]
        observations = Observations(self._space.rows(item_index), np.where(is_new, -1, item_index), values)
        return self._model.fold_in_user(observations, self._tags_of(user_id))

    def set_tags(self, user_id: str, tags: Sequence[str]) -> None:
        known = tuple(tag for tag in tags if tag in self._model.users.prior.tags)
        if known == self._tags_of(user_id):
            return
        known = self._tag_sets.setdefault(known, known)
        if (row := self._model.users.ids.row(user_id)) is None:
            self._tags[user_id] = known
        else:
            self._tags_by_row[row] = known
        if user_id in self.revisions or self.trained_row(user_id) is None:
            self.touch(user_id)

    def touch(self, user_id: str) -> None:
        self.revisions[user_id] = self._next_revision()

    def forget_places(self) -> None:
        self._cache = OrderedDict()

    def _tags_of(self, user_id: str) -> tuple[str, ...]:
        if not len(self._model.users.prior.tags):
            return ()
        row = self._model.users.ids.row(user_id)
        return self._tags.get(user_id, ()) if row is None else self._tags_by_row[row]

    def _cached(self, user_id: str) -> Profile | None:
        cached = self._cache.get(user_id)
        if cached is None or cached.revision != self.revisions.get(user_id):
            return None
        return cached.profile if cached.space_revision in (None, self._space.revision) else None

    def _as_trained(self, user_id: str, row: int) -> Profile:
        place = self._model.users.embeddings.take(slice(row, row + 1))
        if self._all_events_are_alike:
            return Profile("model", place, self._histories.saved_items(user_id))
        return Profile("model", place, *self._barred(self._histories.saved(user_id)))

    def _derive(self, user_id: str, session: Sequence[SessionEvent]) -> tuple[Profile, bool]:
        """The fallback chain: the trained row while it holds, then fold-in, then tags, then popularity."""
        saved, later = self._histories.of(user_id)
        events = joined(
            [saved, later, self._session(session, later.event_names)] if session else [saved, later]
        )
        feedback, row = self.telling(self._histories.feedback(events)), self.trained_row(user_id)
        can_fold_in = self._model.users.rule is not None
        source: Source
        if row is not None and not (
            can_fold_in and self._has_moved(user_id, row, events, len(saved), feedback)
        ):
            source, place = "model", self._model.users.embeddings.take(slice(row, row + 1))
        elif can_fold_in and len(feedback.values):
            source, place = "fold-in", self.place(user_id, feedback.item_index, feedback.values)
        elif tags := self._tags_of(user_id):
            source, place = "profile", self._model.fold_in_user(None, tags)
        else:
            source, place = "popular", self._stranger.row
        met_new_items = bool(events.item_index.max(initial=-1) >= self._shelf.trained)
        return Profile(source, place, *self._barred(events)), met_new_items

    def _has_moved(self, user_id: str, row: int, events: Events, saved: int, feedback: Feedback) -> bool:
        """Whether the user has deleted anything, or has later events that add to their feedback or cut it."""
        if user_id in self._histories.dropped:
            return True
        is_cut = len(feedback.values) != self._model.users.counts[row]
        return len(events) > saved and bool(is_cut or feedback.latest_event.max(initial=-1) >= saved)

    def _barred(self, events: Events) -> tuple[Ints, Ints]:
        if self._all_events_are_alike:
            return events.item_index, _NOTHING
        return events.item_index[self._rules.seen(events)], events.item_index[self._rules.disliked(events)]

    def _session(self, session: Sequence[SessionEvent], event_names: Sequence[str]) -> Events:
        """As when posted, an event with no time happened now. Unknown items are left out."""
        found = [
            (index, event.model_copy(update=self._histories.liking) if isinstance(event, Liked) else event)
            for event in session
            if (index := self._shelf.find(event.item_id)) is not None
        ]
        names = {name: number for number, name in enumerate(event_names)}
        kinds = [names.setdefault(event.event or "", len(names)) for _, event in found]
        return Events(
            np.zeros(len(found), np.int32),
            np.array([index for index, _ in found], np.int32),
            np.array(kinds, np.int32),
            np.array([event.rating for _, event in found], np.float32),
            np.array([clock.now() if e.timestamp is None else e.timestamp for _, e in found], np.int64),
            list(names),
        )
