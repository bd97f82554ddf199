import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from priora.data.vocabulary import Vocabulary
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.pruning import ScoreBounds
from priora.scoring.top_k import INELIGIBLE, shortlists, top_k


@given(
    st.lists(st.sampled_from([INELIGIBLE, -1e30, 0, 0.5, 1]), max_size=40),
    st.integers(1, 30),
    st.integers(1, 50),
)
def test_top_k_is_a_stable_sort_of_the_eligible_scores(values, repeats, k):
    scores = np.array(values * repeats, np.float32)
    eligible = [index for index, score in enumerate(scores) if score != INELIGIBLE]
    expected = sorted(eligible, key=lambda index: -scores[index])[:k]
    assert top_k(scores, k).tolist() == expected
    shortlist = shortlists(np.stack([scores[::-1], scores]), k)[1]
    assert set(expected) <= set(shortlist) <= set(eligible)


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("eligible", [0.002, 0.5, 1])
def test_the_pruned_top_k_is_that_of_the_whole_product(spread, eligible):
    random = np.random.default_rng(0)
    items = (random.normal(size=(20_000, 12)) * random.lognormal(0, spread, (20_000, 1)) + 1).astype("f4")
    users = random.normal(1, 1, (20, 12)).astype("f4")
    items[:, -1], users[:, 0] = 1, 1
    sides = (Side.of(Vocabulary.of(), factors, np.empty(0, int)) for factors in (users, items))
    bounds, unscored = ScoreBounds(FactorModel("ranking", *sides)), []
    for user, k in zip(users, [1, 10, 300, 10] * 5, strict=True):
        scores, pruned = items @ user, np.zeros(len(items), np.float32)
        excluded = random.random(len(items)) > eligible
        scores[excluded] = pruned[excluded] = INELIGIBLE
        best = bounds.top_k(pruned, user, k)
        assert pruned[best] == pytest.approx(np.sort(scores[~excluded])[::-1][:k], rel=1e-5, abs=1e-4)
        unscored.append((pruned == 0).mean())
    if spread and eligible == 1:
        assert np.median(unscored) > 0.8
