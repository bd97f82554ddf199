"""Which items a list may hold: availability, the query's filters, earlier pages and the user's history."""

from collections.abc import Sequence

import numpy as np

from priora.data.arrays import Floats, Ints
from priora.recommend import cursor
from priora.recommend.answers import Rule
from priora.recommend.queries import Filters
from priora.recommend.state.item_catalogue import ItemCatalogue
from priora.scoring.top_k import INELIGIBLE


class Eligibility:
    """One query's filters over the first `size` items. Any that arrive meanwhile wait for the next query.

    `only` is the caller's own list of items to rank, which the API calls `candidates`.
    """

    def __init__(
        self,
        catalogue: ItemCatalogue,
        filters: Filters,
        only: Sequence[str] | None = None,
        page_cursor: str | None = None,
    ) -> None:
        self.size, unavailable, _, _ = catalogue.unavailable()
        self._catalogue = catalogue
        self._excluded: list[tuple[Rule, Ints]] = [("hidden", unavailable)] if len(unavailable) else []
        self._required: list[tuple[Rule, Ints]] = []
        if filters.exclude:
            self._excluded.append(("exclude", catalogue.find_all(filters.exclude)))
        if page_cursor is not None:
            self._excluded.append(("exclude", catalogue.find_fingerprints(cursor.shown(page_cursor))))
        if filters.exclude_tag:
            self._excluded.append(("exclude_tag", self._with_any(filters.exclude_tag)))
        if filters.tag:
            self._required += [("tag", catalogue.tagged(tag)) for tag in set(filters.tag)]
        if filters.any_tag:
            self._required.append(("any_tag", self._with_any(filters.any_tag)))
        if only is not None:
            self._required.append(("exclude", catalogue.find_all(only)))
        self._failing = self._outside_required() if self._required else None

    def mask(self, scores: Floats, of_user: Ints | None = None) -> Floats:
        """Overwrite the scores of ineligible items, and of those excluded for one user, with `INELIGIBLE`."""
        if of_user is not None:
            scores[self._within(of_user)] = INELIGIBLE
        for _, index in self._excluded:
            scores[self._within(index)] = INELIGIBLE
        if self._failing is not None:
            scores[self._failing] = INELIGIBLE
        return scores

    def leave_out(self, items: Ints) -> None:
        """Make more items ineligible."""
        if self._failing is None:
            self._failing = np.zeros(self.size, bool)
        self._failing[items] = True

    def rule_against(self, item_id: str) -> Rule | None:
        """The first rule that keeps an item off the list, whoever the user is."""
        catalogue = self._catalogue
        index = catalogue.find(item_id)
        if catalogue.is_deleted(item_id):
            return "deleted"
        if index is None or index >= self.size or not catalogue.is_available(index):
            record = None if index is None else catalogue.records.availability(index)
            return "unknown" if record is None else "hidden" if record.hidden else "expired"
        broken = [rule for rule, excluded in self._excluded if index in excluded]
        broken += [rule for rule, required in self._required if index not in required]
        return broken[0] if broken else None

    def _with_any(self, tags: Sequence[str]) -> Ints:
        return np.concatenate([self._catalogue.tagged(tag) for tag in set(tags)])

    def _outside_required(self) -> np.ndarray:
        failing = np.zeros(self.size, bool)
        for _, index in self._required:
            lacking = np.ones(self.size, bool)
            lacking[self._within(index)] = False
            failing |= lacking
        return failing

    def _within(self, index: Ints) -> Ints:
        return index if self._catalogue.size == self.size else index[index < self.size]
