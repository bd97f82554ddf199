"""The recommender's whole state: one version of a model, kept up to date with the log."""

from collections.abc import Iterable

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.data.arrays import Floats, Ints
from priora.data.catalogue import Item, User
from priora.data.changes import Changes, Checkpoint
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Events, History
from priora.data.vocabulary import Vocabulary
from priora.recommend.state.histories import Histories
from priora.recommend.state.item_catalogue import ItemCatalogue
from priora.recommend.state.item_factors import ItemFactors
from priora.recommend.state.live_signals import LiveSignals
from priora.recommend.state.user_states import UserState, UserStates
from priora.scoring import prediction
from priora.scoring.embeddings import Embeddings, Observations
from priora.scoring.factor_model import FactorModel, Side

# A new item is folded in again after each of its first events. Later ones would hardly move it.
_EVENTS_TO_FOLD_IN = 300


class ServingModel:
    """A trained model with the items, users and interactions that have arrived since.

    `rules` say what counts as seen and disliked today. Fold-in keeps to the rules that trained the model.
    """

    def __init__(
        self, artifact: Artifact, rules: FeedbackRules, version: int | None = None, new_item_share: float = 0
    ) -> None:
        self.version, self.rules, self.new_item_share = version, rules, new_item_share
        self.position, self.fingerprint = artifact.checkpoint  # it includes the log up to here
        self.factor_model = artifact.model
        self.catalogue = ItemCatalogue(artifact.model.items)
        self.items = ItemFactors(artifact.model)
        self.histories = Histories(artifact, self.catalogue)
        self.users = UserStates(artifact.model, rules, self.catalogue, self.items, self.histories)
        self.signals = LiveSignals(artifact, rules.half_life_days, self.catalogue, self.histories)
        self._items_in_saved_history = self.catalogue.size
        self._settled: set[int] = set()  # new items that have had all the events that they are folded in from
        for index in range(self.catalogue.n_trained, self.catalogue.size):
            self._refresh_item(index)

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.position, self.fingerprint)

    def scores(self, user: UserState, size: int) -> Floats:
        """A user's score for each of the first `size` items. The caller may overwrite them."""
        if user.source == "popular":
            return self.popularity(size)
        return self.items.scores(user.embedding.factors[0], size)

    def scores_of(self, user: UserState, items: Ints) -> Floats:
        """As `scores`, of a few items."""
        if user.source == "popular":
            return self.popularity(self.catalogue.size)[items]
        return prediction.scores(user.embedding, self.items.embeddings(items))

    def popularity(self, size: int) -> Floats:
        """log(1 + users) of the first `size` items, with older users fading under a half-life."""
        if self.rules.half_life_days:
            return self.signals.trends().popularity(size)
        return self.catalogue.popularity[:size].copy()

    def item_embeddings(self, index: Ints) -> Embeddings:
        """As `ItemFactors.embeddings`. Before any training, an item's one factor is its popularity."""
        if self.catalogue.n_trained:
            return self.items.embeddings(index)
        factors = np.zeros((len(index), 1), np.float32)
        factors[index >= 0, 0] = self.popularity(self.catalogue.size)[index[index >= 0]]
        return Embeddings(factors)

    def load_catalogue(self, items: Iterable[Item], users: Iterable[User]) -> None:
        """Load the items and users stored up to the model's position. There may be millions."""
        for index in map(self.catalogue.put, items):
            if index is not None:
                self.signals.reserve(index + 1)
                self._refresh_item(index)
        for user in users:
            self.users.set_tags(user.user_id, user.tags)

    def apply(self, changes: Changes) -> None:
        """Take in the writes that follow `position`."""
        catalogue = self.catalogue
        deleted_items = [d.item_id for d in changes.deletions if d.user_id is None and d.item_id]
        for item_id in deleted_items:
            catalogue.retire(item_id)
        for part in (self.items, self.signals):
            part.reserve(catalogue.size + len(changes.items) + len(changes.item_ids))
        changed_items = {index for index in map(catalogue.put, changes.items) if index is not None}
        met = [catalogue.add(item_id) for item_id in changes.item_ids]
        # Adding before deleting, a reader never finds a pair unseen whose surviving events are on their way.
        first_new_row = self.histories.recent.size
        self.histories.append(changes.events, changes.user_ids, np.array(met, np.int32))
        deletions = [(d.user_id, self._deleted_item(d.item_id)) for d in changes.deletions if d.user_id]
        if deletions:
            with self.signals.recounting({user_id for user_id, _ in deletions}):
                changed_items |= self.histories.delete(deletions, first_new_row)
        changed_items |= {index for index in met if index >= catalogue.n_trained} - self._settled
        for index in changed_items:
            self._refresh_item(index)
        erased = [User(user_id) for user_id, item in deletions if item is None]
        for user in *erased, *changes.users:
            self.users.set_tags(user.user_id, user.tags)
        for user_id in *changes.user_ids, *(user_id for user_id, _ in deletions):
            self.users.mark_changed(user_id)
        if deleted_items:
            self.users.clear_cache()
        self.signals.publish()
        self.position, self.fingerprint = changes.position, changes.fingerprint

    def _deleted_item(self, item_id: str | None) -> int | None:
        """The index of a deletion's item: None for all of the user's items, and -1 for an unknown one."""
        return None if item_id is None else -1 if (index := self.catalogue.find(item_id)) is None else index

    def _refresh_item(self, index: int) -> None:
        """Fold an item in if it is new, and then set its availability."""
        if self.catalogue.retired[index]:
            return
        has_events = index < self._items_in_saved_history
        if index >= self.catalogue.n_trained:
            limit = _EVENTS_TO_FOLD_IN if self.factor_model.items.rule else 1
            events = self.histories.recent.of_new_item(index, limit)
            tags = self.catalogue.records.tags(index)
            self.items.fold_in(index, tags, self._observations(index, events))
            self.signals.set_tags(index, tags)
            (self._settled.add if len(events) == limit else self._settled.discard)(index)
            has_events |= len(events) > 0
        self.catalogue.set_availability(index, has_events)

    def _observations(self, index: int, events: Events) -> Observations | None:
        """Trained users' feedback on a new item. Only their embeddings are the same on every worker."""
        if self.factor_model.items.rule is None or not len(events):
            return None
        feedback, pairs = self.histories.feedback(events), []
        for at, number in enumerate(feedback.user_index.tolist()):
            user_id = self.histories.recent.user_ids[number]
            row = self.users.trained_row(user_id)
            if row is not None and not self._was_disliked(user_id, index):
                pairs.append((row, at))
        if not pairs:
            return None
        rows, chosen = np.array(sorted(pairs), np.int32).T
        return self.factor_model.users.observations(rows, feedback.values[chosen])

    def _was_disliked(self, user_id: str, index: int) -> bool:
        """Whether a dislike from before training still holds. It is not among a new item's recent events."""
        is_possible = index < self._items_in_saved_history and self.factor_model.target == "ranking"
        return is_possible and index in self.users.excluded(user_id, include_seen=True)


def untrained(rules: FeedbackRules) -> Artifact:
    """An empty model, to serve until there is a real one. Every item is new to it, and every event recent."""
    ids, none, factors = Vocabulary.of(), np.empty(0, np.int32), np.empty((0, 1), np.float32)
    events = Events(none, none, none, np.empty(0, np.float32), np.empty(0, np.int64), [])
    model = FactorModel("ranking", Side.of(ids, factors, none, mean=1), Side.of(ids, factors, none))
    return Artifact("none", model, History(ids, ids, np.zeros(1, np.int64), events), rules)
