"""One version of a model, kept up to date with the log."""

from collections.abc import Iterable

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.data.arrays import Floats, Ints
from priora.data.catalogue import Item, User
from priora.data.changes import Changes
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Events, History
from priora.data.vocabulary import Vocabulary
from priora.recommend.state.histories import Histories
from priora.recommend.state.item_catalogue import Shelf
from priora.recommend.state.item_factors import Space
from priora.recommend.state.user_states import People, Profile
from priora.scoring.embeddings import Embeddings, Observations
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.prior import Prior

# A new item is placed again after each of its first events. Later ones would hardly move it.
_REFINING_EVENTS = 300


class Knowledge:
    def __init__(
        self, artifact: Artifact, version: int | None, rules: FeedbackRules, new_item_share: float = 0
    ) -> None:
        """`rules` say what is seen and disliked today. Fold-in keeps to the rules that trained the model."""
        self.version = version
        self.model = artifact.model
        self.rules = rules
        self.new_item_share = new_item_share
        self.position = artifact.position
        self.shelf = Shelf(self.model.items)
        self.space = Space(self.model)
        self.histories = Histories(artifact, self.shelf)
        self.people = People(artifact, rules, self.shelf, self.space, self.histories)
        self._in_saved_history = self.shelf.size
        self._settled: set[int] = set()  # new items that further events leave as they are
        for index in range(self.shelf.trained, self.shelf.size):
            self._review(index)

    def scores(self, profile: Profile, size: int) -> Floats:
        """A user's score for each of the first `size` items. The caller may overwrite them."""
        if profile.source == "popular":
            return self.shelf.popularity[:size].copy()
        return self.space.scores(profile.row.factors[0], size)

    def item_rows(self, index: Ints) -> Embeddings:
        """With no model, an item's one factor is its popularity. An index of -1 is an unknown item."""
        if self.version is not None:
            return self.space.rows(index)
        factors = np.zeros((len(index), 1), np.float32)
        factors[index >= 0, 0] = self.shelf.popularity[index[index >= 0]]
        return Embeddings(factors)

    def read_catalogue(self, items: Iterable[Item], users: Iterable[User]) -> None:
        """The rows that are no newer than the model. They are taken one by one, as they can be millions."""
        for index in map(self.shelf.put, items):
            if index is not None:
                self._review(index)
        for user in users:
            self.people.set_tags(user.user_id, user.tags)

    def apply(self, changes: Changes) -> None:
        shelf, tail = self.shelf, self.histories.tail
        deleted_items = [d.item_id for d in changes.deletions if d.user_id is None and d.item_id]
        for item_id in deleted_items:
            shelf.retire(item_id)
        self.space.make_room(shelf.size + len(changes.items) + len(changes.item_ids))
        edited = {index for index in map(shelf.put, changes.items) if index is not None}
        met = [shelf.add(item_id) for item_id in changes.item_ids]
        # Adding before dropping, a reader never finds a pair unseen whose surviving events are on their way.
        tail_size = tail.size
        tail.append(changes.events, changes.user_ids, np.array(met, np.int32))
        changed_users, lost = dict.fromkeys(changes.user_ids), set[int]()
        for _, user_id, lost_item_id in changes.deletions:
            if user_id is not None:
                lost.update(self._drop(user_id, lost_item_id, tail_size))
                changed_users[user_id] = None
        for before, after in tail.recount(self.histories.feedback):
            shelf.count(before, after)
        refined = {index for index in met if index >= shelf.trained and index not in self._settled}
        for index in edited | refined | lost:
            self._review(index)
        for user in changes.users:
            self.people.set_tags(user.user_id, user.tags)
        for user_id in changed_users:
            self.people.touch(user_id)
        if deleted_items:
            self.people.forget_places()
        self.position = changes.position

    def _drop(self, user_id: str, item_id: str | None, tail_size: int) -> list[int]:
        if item_id is None:
            self.people.set_tags(user_id, ())
            return self.histories.drop(user_id, None, tail_size)
        index = self.shelf.find(item_id)
        return self.histories.drop(user_id, -1 if index is None else index, tail_size)

    def _review(self, index: int) -> None:
        """Place an item if it is new, and then offer it."""
        if self.shelf.retired[index]:
            return
        has_events = index < self._in_saved_history
        if index >= self.shelf.trained:
            limit = _REFINING_EVENTS if self.model.items.rule else 1
            events = self.histories.tail.of_new_item(index, limit)
            self.space.place(index, self.shelf.entries.tags(index), self._evidence(index, events))
            (self._settled.add if len(events) == limit else self._settled.discard)(index)
            has_events |= len(events) > 0
        self.shelf.offer(index, has_events)

    def _evidence(self, index: int, events: Events) -> Observations | None:
        """What trained users have made of an item. Their trained rows are the same on every worker."""
        if self.model.items.rule is None or not len(events):
            return None
        feedback, pairs = self.histories.feedback(events), []
        for at, number in enumerate(feedback.user_index.tolist()):
            user_id = self.histories.tail.user_ids[number]
            row = self.people.trained_row(user_id)
            if row is not None and not self._was_refused(user_id, index):
                pairs.append((row, at))
        if not pairs:
            return None
        rows, chosen = np.array(sorted(pairs), np.int32).T
        return self.model.users.observations(rows, feedback.values[chosen])

    def _was_refused(self, user_id: str, index: int) -> bool:
        """A dislike from before training is not among a new item's events, and still holds."""
        is_possible = index < self._in_saved_history and self.model.target == "ranking"
        return is_possible and index in self.people.unplaced(user_id).disliked


def untrained(rules: FeedbackRules) -> Artifact:
    """Stands in where there is no model yet. The whole log is its tail, and every item is new."""

    def side(prior: float) -> Side:
        mean = Embeddings(np.full((1, 1), prior, np.float32))
        return Side(Vocabulary.of(), mean.take(slice(0)), none, Prior.untagged(mean), None)

    none = np.empty(0, np.int32)
    events = Events(none, none, none, np.empty(0, np.float32), np.empty(0, np.int64), [])
    history = History(Vocabulary.of(), Vocabulary.of(), np.zeros(1, np.int64), events)
    return Artifact("none", FactorModel("ranking", side(1), side(0)), history, rules)
