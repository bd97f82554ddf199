"""The step away from dislikes, against the scores of every item."""

import numpy as np
import pytest

from priora.data.vocabulary import Vocabulary
from priora.scoring.dislikes import avoid_dislikes
from priora.scoring.factor_model import FactorModel, Side

RNG = np.random.default_rng(0)
# The last column is an item's bias.
USERS = np.c_[RNG.normal(size=(50, 4)), np.ones(50)].astype(np.float32)
ITEMS = RNG.normal(1, size=(200, 5)).astype(np.float32)


def model_of(users, items):
    sides = (Side.of(Vocabulary.of(map(str, range(len(f)))), f, np.ones(len(f))) for f in (users, items))
    return FactorModel("ranking", *sides)


def test_users_go_their_share_of_the_way_to_one_deviation_below_average_and_never_back():
    item = np.linalg.norm(ITEMS[:, :4] - 1, axis=1).argmax()
    moved = avoid_dislikes(model_of(USERS, ITEMS), USERS, ITEMS[[item] * len(USERS)], 5, 3)
    before, after = (users[:, :4] @ ITEMS[:, :4].T for users in (USERS, moved))
    start, target = before[:, item] - before.mean(axis=1), -before.std(axis=1)
    assert (start > target).any() and (start < target).any()
    expected = np.where(start > target, (start + target) / 2, start)
    assert after[:, item] - after.mean(axis=1) == pytest.approx(expected, abs=1e-4)
    assert (moved[:, 4] == 1).all()


@pytest.mark.parametrize("offset", [0, 1e-4, 0.1])
def test_dislikes_with_nothing_in_common_take_no_huge_step(offset):
    model = model_of(USERS, ITEMS)
    moved = avoid_dislikes(model, USERS, model.items.centre + np.float32([[offset]]), 1_000, 1)
    assert (np.linalg.norm(moved - USERS, axis=1) <= 2 * np.linalg.norm(USERS[:, :4], axis=1)).all()


def test_a_model_of_identical_items_moves_nobody():
    items = np.ones_like(ITEMS)
    np.testing.assert_array_equal(avoid_dislikes(model_of(USERS, items), USERS, items[:1], 1, 1), USERS)
