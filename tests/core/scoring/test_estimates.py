import numpy as np
import pytest

from priora.scoring.kernels.estimates import take_best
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
