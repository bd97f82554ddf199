"""A snapshot divided into what a model trains on and what it is tested on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from priora.data.arrays import Ints, Mask
from priora.data.feedback import Feedback, FeedbackRules, Target
from priora.data.interactions import Snapshot
from priora_trainer.dataset import Dataset, Matrix, usable
from priora_trainer.evaluation.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class Split:
    """Users and items are known if they have feedback in the training part, and otherwise new."""

    snapshot: Snapshot
    rules: FeedbackRules
    target: Target
    hidden: Mask  # one for each event

    @cached_property
    def train(self) -> Dataset:
        return Dataset.of(self.snapshot, self.rules, self.target, without=self.hidden)

    def known(self, only: Mask | None = None) -> HeldOut:
        """Known users on known items. Hidden events outside `only` count as seen."""
        hidden = self.hidden if only is None else self.hidden & only
        held_out = self._held_out(hidden, self._known_users, np.flatnonzero(self._known_items))
        # The very same vocabulary spares a model of `train` from looking up every item.
        return replace(held_out, items=self.train.items)

    def new_users(self) -> HeldOut:
        return self._held_out(self.hidden, ~self._known_users, np.flatnonzero(self._known_items))

    def new_items(self) -> HeldOut:
        """Known users on new items, which are ranked among themselves."""
        # Equal scores rank in this order, and the order of first appearance would give popularity away.
        items = np.random.default_rng(0).permutation(_new(self._feedback.item_index, self._known_items))
        return self._held_out(self.hidden, self._known_users, items)

    def newcomers(self) -> dict[str, int]:
        """How many users and items have feedback only in the hidden part."""
        return {
            "new_users": len(_new(self._feedback.user_index, self._known_users)),
            "new_items": len(_new(self._feedback.item_index, self._known_items)),
        }

    @cached_property
    def _feedback(self) -> Feedback:
        return self.rules.feedback(self.snapshot.events.take(self.hidden), self.target)

    @cached_property
    def _known_users(self) -> Mask:
        """Right for those who have a hidden event; no others are asked about."""
        known = np.zeros(len(self.snapshot.users), bool)
        tested = np.unique(self.snapshot.events.user_index[self.hidden])
        known[tested] = self.train.users.rows(self.snapshot.users.take(tested)) >= 0
        return known

    @cached_property
    def _known_items(self) -> Mask:
        return self.train.items.rows(self.snapshot.items) >= 0

    def _held_out(self, hidden: Mask, of_users: Mask, items: Ints) -> HeldOut:
        snapshot, events = self.snapshot, self.snapshot.events
        feedback = self.rules.feedback(events.take(hidden), self.target)
        cells = np.flatnonzero(of_users[feedback.user_index] & np.isin(feedback.item_index, items))

        tested = np.zeros(len(snapshot.users), bool)
        tested[feedback.user_index[cells]] = True
        past = events.take(tested[events.user_index] & ~hidden)
        past = past.take(usable(past, self.rules, self.target) | self.rules.seen(past))
        shape = len(snapshot.users), len(snapshot.items)
        seen = sparse.csr_matrix((np.ones(len(past), bool), (past.user_index, past.item_index)), shape)
        if len(cells):  # taking up an item again is no discovery
            cells = cells[~seen[feedback.user_index[cells], feedback.item_index[cells]].A1]

        users, rows = np.unique(feedback.user_index[cells], return_inverse=True)
        values = sparse.csr_matrix(
            (feedback.values[cells], (rows, feedback.item_index[cells])), (len(users), shape[1])
        )
        return HeldOut(
            self.target,
            snapshot.users.take(users),
            snapshot.items.take(items),
            Matrix.of(values[:, items]),
            Matrix.of(seen[users][:, items]),
            snapshot.user_tags.take(users),
            snapshot.item_tags.take(items),
        )


def _new(index: Ints, known: Mask) -> Ints:
    return np.unique(index[~known[index]])
