"""The one set of rules that keeps items off a list, whichever way the list is made."""

from collections.abc import Sequence

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.recommend import cursor
from priora.recommend.answers import Rule
from priora.recommend.queries import Filters
from priora.recommend.state.item_catalogue import Shelf
from priora.scoring.top_k import INELIGIBLE


class Exclusions:
    """It speaks for the first `size` items. Any that arrive meanwhile are left to the next request."""

    def __init__(
        self, shelf: Shelf, filters: Filters, candidates: Sequence[str] | None = None, page: str | None = None
    ) -> None:
        self.size, unavailable, _, _ = shelf.stock()
        self._shelf = shelf
        self._barred: list[tuple[Rule, Ints]] = [("hidden", unavailable)] if len(unavailable) else []
        self._required: list[tuple[Rule, Ints]] = []
        if filters.exclude:
            self._barred.append(("exclude", shelf.find_all(filters.exclude)))
        if page is not None:
            self._barred.append(("exclude", shelf.find_fingerprints(cursor.shown(page))))
        if filters.exclude_tag:
            self._barred.append(("exclude_tag", self._with_any(filters.exclude_tag)))
        if filters.tag:
            self._required += [("tag", shelf.tagged(tag)) for tag in set(filters.tag)]
        if filters.any_tag:
            self._required.append(("any_tag", self._with_any(filters.any_tag)))
        if candidates is not None:
            self._required.append(("exclude", shelf.find_all(candidates)))
        self._failing = self._outside_required() if self._required else None

    def apply(self, scores: Floats, personal: Ints | None = None) -> Floats:
        """Mark the scores of the excluded items, and of one user's own, as ineligible. It overwrites them."""
        if personal is not None:
            scores[self._within(personal)] = INELIGIBLE
        for _, index in self._barred:
            scores[self._within(index)] = INELIGIBLE
        if self._failing is not None:
            scores[self._failing] = INELIGIBLE
        return scores

    def rule_against(self, item_id: str) -> Rule | None:
        shelf = self._shelf
        index = shelf.find(item_id)
        if shelf.is_deleted(item_id):
            return "deleted"
        if index is None or index >= self.size or not shelf.is_available(index):
            entry = None if index is None else shelf.entries.terms(index)
            return "unknown" if entry is None else "hidden" if entry.hidden else "expired"
        broken = [rule for rule, barred in self._barred if index in barred]
        broken += [rule for rule, required in self._required if index not in required]
        return broken[0] if broken else None

    def _with_any(self, tags: Sequence[str]) -> Ints:
        return np.concatenate([self._shelf.tagged(tag) for tag in set(tags)])

    def _outside_required(self) -> np.ndarray:
        failing = np.zeros(self.size, bool)
        for _, index in self._required:
            lacking = np.ones(self.size, bool)
            lacking[self._within(index)] = False
            failing |= lacking
        return failing

    def _within(self, index: Ints) -> Ints:
        return index if self._shelf.size == self.size else index[index < self.size]
