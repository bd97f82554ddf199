"""SLIM (Ning and Karypis 2011): each item as a non-negative weighted sum of a user's other items.

An item is regressed only on its nearest neighbours, from a truncated Gram matrix, so the cost grows with the
catalogue and not with its square. docs/internals/ranker.md has the method.
"""

import numpy as np
from scipy import sparse

from priora.data.arrays import Floats, Ints, count_each, offsets
from priora.scoring.kernels.pairs import NEW_USER, Sequences
from priora.scoring.ranker import ItemWeights
from priora_trainer.execution.partitions import Parts, concatenated, each, gather, total, unzip
from priora_trainer.execution.threads import Workers, even_runs
from priora_trainer.kernels.slim import Gram, count_products, regress
from priora_trainer.ranker.item_tables import ItemTable, merged, neighbour_limits, partition_limits

_MAX_PAIRS, _MIN_CAP = 3e9, 20  # to count; beyond that, only the latest items of long histories are read
_ENTRIES = 8_000_000  # of the Gram matrix
_RIDGE, _RIDGE_PER_USER = 40.0, 0.5  # in users
_RARITY = 0.35  # the power of its popularity by which an item is held back as a neighbour
_LEAST_WEIGHT = 5e-4
_SURPLUS = 2
_TASKS = 32


def fit_slim(sequences: Parts[Sequences], size: int, workers: Workers) -> ItemWeights:
    """The weights among `size` items. A user with n items counts 1/√n, or long histories would decide all."""
    gram, cells = _gram(sequences, size, workers)
    starts, weights = gram.indptr, np.zeros(len(gram.items), np.float32)
    shares = gram.dropped / np.sqrt(gram.dropped.sum() + np.float32(1))
    ridges = np.float32(_RIDGE * gram.diagonal.sum() / max(cells, 1)) + _RIDGE_PER_USER * gram.diagonal
    workers.map(lambda run: regress(gram, shares, ridges, *run, weights), even_runs(starts, _TASKS))

    kept = weights >= _LEAST_WEIGHT
    by_source = sparse.csr_matrix(
        (weights[kept], gram.items[kept], offsets(kept)[starts]), (size, size)
    ).tocsc()
    return ItemWeights(by_source.indptr.astype(np.int64), by_source.indices.astype(np.int32), by_source.data)


def _gram(sequences: Parts[Sequences], size: int, workers: Workers) -> tuple[Gram, int]:
    """The truncated Gram matrix, and the number of cells that it was counted from."""
    lengths = concatenated(each(lambda own: np.diff(_user_starts(own)), sequences))
    cap = int(lengths.sum())
    while cap > _MIN_CAP and (lengths.clip(max=cap) ** 2).sum() > _MAX_PAIRS:
        cap = min(cap, lengths.max()) * 4 // 5
    latest = each(_latest_items, sequences, cap)
    counts = total(lambda own: count_each(own[1], size), latest)
    limits, scales = neighbour_limits(counts, _ENTRIES), counts.clip(1).astype(np.float32) ** -_RARITY
    tables, sums = unzip(each(_count, latest, partition_limits(limits, latest, _SURPLUS), scales, workers), 2)
    del latest
    table, (diagonal, in_all) = (
        merged(tables, limits, np.ones(1, np.float32), scales),
        np.sum(gather(sums), 0),
    )
    dropped = (in_all - _row_sums(table)).clip(0)
    gram = Gram(*table[:2], table.weights[:, 0], diagonal.astype(np.float32), dropped.astype(np.float32))
    return gram, int(counts.sum())


def _user_starts(sequences: Sequences) -> Ints:
    """Where each user starts among the distinct items of all, and where the last one ends."""
    is_new_user = (sequences.gaps == NEW_USER)[sequences.is_first]
    return np.append(is_new_user.nonzero()[0], len(is_new_user))


def _latest_items(sequences: Sequences, cap: int) -> tuple[Ints, Ints]:
    """Each user's last so many distinct items: where they start, and the items."""
    lengths = np.diff(_user_starts(sequences))
    kept = lengths.clip(max=cap)
    is_kept = np.tile([False, True], len(kept)).repeat(np.column_stack([lengths - kept, kept]).ravel())
    return offsets(kept), sequences.items[sequences.is_first][is_kept]


def _count(
    latest: tuple[Ints, Ints], limits: Ints, scales: Floats, workers: Workers
) -> tuple[ItemTable, Floats]:
    """A partition's products; and each item's product with itself, and its sum of all the others."""
    (indptr, items), size, starts = latest, len(limits), offsets(limits)
    by_item = sparse.csr_matrix((np.ones(len(items), bool), items, indptr), (len(indptr) - 1, size)).tocsc()
    item_indptr, users = by_item.indptr.astype(np.int64), by_item.indices.astype(np.int32, copy=False)
    products, diagonal, dropped = (np.zeros(length, np.float32) for length in (starts[-1], size, size))
    gram = Gram(starts, np.empty(starts[-1], np.int32), products, diagonal, dropped)
    arrays = indptr, items, item_indptr, users, np.diff(indptr).astype(np.float32) ** -0.5, scales
    workers.map(lambda run: count_products(*arrays, *run, gram), even_runs(item_indptr, _TASKS))
    table = ItemTable(starts, gram.items, products[:, None])
    return table, np.array([diagonal, dropped + _row_sums(table)])


def _row_sums(table: ItemTable) -> Floats:
    sums, is_used = np.zeros(len(table.indptr) - 1), np.diff(table.indptr) > 0
    products = np.where(table.items >= 0, table.weights[:, 0], 0)
    sums[is_used] = np.add.reduceat(products, table.indptr[:-1][is_used])
    return sums
