"""The public data sets as snapshots. docs/benchmarks/README.md gives their sources and their layout."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from priora.clock import NO_TIME, SECOND
from priora.data.arrays import Mask
from priora.data.interactions import Events, Snapshot, Tags
from priora.data.vocabulary import Vocabulary

TagsById = Mapping[str, Iterable[str]]

_AGE_GROUPS = [18, 25, 35, 45, 50, 56]  # those of MovieLens 1M


@dataclass(frozen=True, eq=False)
class Benchmark:
    """A whole data set, and which of its events are for testing."""

    snapshot: Snapshot
    is_test: Mask

    @property
    def train(self) -> Snapshot:
        return replace(self.snapshot, events=self.snapshot.events.take(~self.is_test))

    @property
    def test(self) -> Events:
        """In the order of the test file, with the same user and item indices as `train`."""
        return self.snapshot.events.take(self.is_test)


def movielens_100k(data: Path) -> Benchmark:
    """Fold u3."""
    folder = data / "ml-100k"
    columns = ["user_id", "item_id", "rating", "seconds"]
    parts = [pd.read_csv(folder / f"u3.{part}", sep="\t", names=columns) for part in ("base", "test")]
    genres = [name for name, _ in _fields(folder / "u.genre", "|")]
    item_tags = {
        item: [*(genre for genre, flag in zip(genres, flags, strict=True) if flag == "1"), *_decade(title)]
        for item, title, _, _, _, *flags in _fields(folder / "u.item", "|")
    }
    user_tags = {
        user: _demographics(gender, age, occupation)
        for user, age, gender, occupation, _ in _fields(folder / "u.user", "|")
    }
    return _benchmark(parts, user_tags, item_tags)


def movielens_1m(data: Path) -> Benchmark:
    folder = data / "ml-1m"
    item_tags = {
        item: [*genres.split("|"), *_decade(title)]
        for item, title, genres in _fields(folder / "movies.dat", "::")
    }
    user_tags = {
        user: _demographics(gender, age, occupation)
        for user, gender, age, occupation, _ in _fields(folder / "users.dat", "::")
    }
    return _benchmark(_published_split(folder), user_tags, item_tags)


def movielens_1m_ncf(data: Path) -> Benchmark:
    return _benchmark(_published_split(data / "ml-1m-ncf"), {}, {})


def gowalla(data: Path) -> Benchmark:
    return _benchmark(_published_split(data / "gowalla"), {}, {})


def online_retail(data: Path) -> Benchmark:
    """Purchases by known customers, repeats included. The last fifth in time is for testing."""
    lines = pd.read_csv(data / "online-retail" / "online_retail.csv.gz", dtype={"CustomerID": str})
    lines = lines[lines.CustomerID.notna() & (lines.Quantity > 0)]
    seconds = pd.to_datetime(lines.InvoiceDate).dt.as_unit("s").astype(np.int64)
    purchases = pd.DataFrame({"user_id": lines.CustomerID, "item_id": lines.StockCode, "seconds": seconds})
    is_late = seconds > seconds.quantile(0.8)
    descriptions = lines.groupby("StockCode").Description.first()
    item_tags = {item: re.findall(r"[a-z]+", text.lower()) for item, text in descriptions.items()}
    return _benchmark([purchases[~is_late], purchases[is_late]], {}, item_tags)


LOADERS: dict[str, Callable[[Path], Benchmark]] = {
    "ml-100k": movielens_100k,
    "ml-1m": movielens_1m,
    "ml-1m-ncf": movielens_1m_ncf,
    "gowalla": gowalla,
    "online-retail": online_retail,
}


def _published_split(folder: Path) -> list[pd.DataFrame]:
    return [pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test")]


def _fields(file: Path, separator: str) -> list[list[str]]:
    return [line.split(separator) for line in file.read_text("latin-1").split("\n") if line]


def _decade(title: str) -> list[str]:
    return [f"{decade}0s" for decade in re.findall(r"\((\d{3})\d\)", title)[-1:]]


def _demographics(gender: str, age: str, occupation: str) -> list[str]:
    return [f"gender:{gender}", f"age:{np.digitize(int(age), _AGE_GROUPS)}", f"occupation:{occupation}"]


def _benchmark(train_and_test: list[pd.DataFrame], user_tags: TagsById, item_tags: TagsById) -> Benchmark:
    rows = pd.concat(train_and_test)
    (user_index, user_ids), (item_index, item_ids) = pd.factorize(rows.user_id), pd.factorize(rows.item_id)
    users, items = Vocabulary.of(map(str, user_ids)), Vocabulary.of(map(str, item_ids))
    events = Events(
        user_index.astype(np.int32),
        item_index.astype(np.int32),
        np.zeros(len(rows), np.int32),
        rows.rating.to_numpy(np.float32) if "rating" in rows else np.full(len(rows), np.nan, np.float32),
        rows.seconds.to_numpy(np.int64) * SECOND if "seconds" in rows else np.full(len(rows), NO_TIME),
        [""],
    )
    snapshot = Snapshot(
        users,
        items,
        events,
        Tags.of(user_tags.get(user, ()) for user in users),
        Tags.of(item_tags.get(item, ()) for item in items),
    )
    return Benchmark(snapshot, np.arange(len(rows)) >= len(train_and_test[0]))
