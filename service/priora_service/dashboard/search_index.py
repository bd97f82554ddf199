"""Finding users and items by a part of their ID or title, without regard to case or accents."""

import unicodedata
from collections.abc import Iterable
from itertools import islice

import numpy as np

from priora.data.arrays import Ints, Mask, ensure_rows
from priora.scoring.top_k import INELIGIBLE, top_k

_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_TEXTS_AT_ONCE = 1_000


class SearchIndex:
    """A text for each index. They are one NumPy array, so that a search runs outside the interpreter."""

    def __init__(self) -> None:
        self.size = 0
        self._texts: np.ndarray = np.zeros(0, np.dtypes.StringDType())

    def extend(self, texts: Iterable[str], size: int) -> None:
        """Add the texts that make it this size."""
        self._texts, plain = ensure_rows(self._texts, size), map(_plain, texts)
        while new := list(islice(plain, _TEXTS_AT_ONCE)):
            self._texts[self.size : self.size + len(new)] = new
            self.size += len(new)

    def rewrite(self, index: int, text: str) -> None:
        self._texts[index] = _plain(text)

    def find(self, query: str, weights: Ints, eligible: Mask, k: int) -> list[int]:
        """The k texts of highest weight that hold every word of the query. An exact first line leads."""
        texts, query = self._texts[: len(eligible)], _plain(query).strip()
        for word in set(query.split()):
            eligible = eligible & (np.strings.find(texts, word) >= 0)
        scores = np.where(eligible, weights, INELIGIBLE)
        scores[eligible & np.strings.startswith(texts, f"{query}\n")] = np.inf
        found: list[int] = top_k(scores, k).tolist()
        return found


def _plain(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFKD", text).translate(_ACCENTS)).casefold()
