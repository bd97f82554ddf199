import numpy as np
import pytest

from priora.data.vocabulary import Vocabulary
from priora.scoring.factor_model import FactorModel, Side
from priora.scoring.kernels.estimates import take_best
from priora.scoring.kernels.nearest import nearest
from priora.scoring.signals.taste import Taste
from priora.scoring.top_k import INELIGIBLE


@pytest.mark.parametrize(("eligible", "spread"), [(1, 3), (0.5, 3), (0.01, 3), (0, 3), (0.5, 0), (0.02, 100)])
def test_the_shortlist_is_full_and_holds_the_highest_estimates(eligible, spread):
    rng = np.random.default_rng(0)
    scores = np.where(rng.random(3_000) < eligible, rng.normal(0, spread, 3_000), INELIGIBLE).astype("f4")
    left = scores.copy()
    taken = take_best(left, 80)

    assert len(set(taken)) == min(80, np.isfinite(scores).sum())
    assert np.flatnonzero(left != scores).tolist() == sorted(taken)
    assert left.max() <= scores[taken].min(initial=np.inf) + 1 / 16


@pytest.mark.parametrize("width", [8, 64, 100])
def test_signatures_find_the_eligible_items_that_lie_most_nearly_in_a_direction(width):
    rng, size = np.random.default_rng(0), 30_000
    factors = rng.normal(size=(100, width))[np.arange(size) % 100] + rng.normal(size=(size, width))
    factors = (factors * rng.uniform(0.3, 3, width)).astype("f4")
    items = Side.of(Vocabulary.of([*map(str, range(size))]), factors, np.ones(size, int))
    taste = Taste(FactorModel("ranking", items, items))
    directions = (factors - taste.space.centre) / taste.space.lengths[:, None]
    scores, found = np.where(np.arange(size) % 3, 0, INELIGIBLE).astype("f4"), []
    for liked in range(20):
        weights = taste.space.metric @ directions[liked::100][:5].mean(axis=0)
        near = nearest(taste.signatures, taste.signature_for(weights), scores, 1_000)
        assert (near % 3).all() and 700 < len(near) < 2_000
        found += np.isin((directions @ weights + scores).argsort()[-10:], near).tolist()
    assert np.mean(found) > 0.95
