"""WMF against its objective, written out densely."""

import numpy as np
import pytest

from benchmarks.matrices import dataset_of
from priora_trainer.training.fitting import fit

UNOBSERVED, REGULARIZATION = 0.2, 0.02
RNG = np.random.default_rng(0)
WEIGHTS = RNG.choice([0, 0, 0, 0, 1, 1, 3, 0.5], (23, 18))
CONFIDENCES = np.log2(1 + WEIGHTS)


def solved(factors, epochs):
    settings = {"unobserved_weight": UNOBSERVED, "regularization": REGULARIZATION}
    return fit("wmf", dataset_of(WEIGHTS), {"factors": factors, "epochs": epochs, **settings}, threads=1)


def objective(embeddings):
    users, items = np.split(embeddings, [len(WEIGHTS)])
    scores = users @ items.T
    counts = np.concatenate([((WEIGHTS > 0) + UNOBSERVED).sum(axis=axis) for axis in (1, 0)])
    errors = np.sum(CONFIDENCES * (scores - 1) ** 2 + UNOBSERVED * scores**2)
    return errors + REGULARIZATION * counts @ np.sum(embeddings**2, axis=1)


def steepest_slope(embeddings):
    steps = 1e-5 * np.eye(embeddings.size).reshape(-1, *embeddings.shape)
    return max(abs(objective(embeddings + step) - objective(embeddings - step)) / 2e-5 for step in steps)


def embeddings_of(model):
    return np.concatenate([model.users.factors, model.items.factors], dtype=np.float64)


@pytest.mark.parametrize("factors", [3, 20])
def test_the_gradient_vanishes_at_the_solution(factors):
    assert steepest_slope(embeddings_of(solved(factors, 1).model)) > 0.1
    assert steepest_slope(embeddings_of(solved(factors, 1000).model)) < 1e-3


def test_the_reported_loss_is_the_objective_and_never_rises():
    result = solved(5, 200)
    losses = np.array([point["loss"] for point in result.curve]) * np.count_nonzero(WEIGHTS)
    assert (np.diff(losses) < 1e-3).all()
    assert losses[-1] == pytest.approx(objective(embeddings_of(result.model)), rel=1e-4)


def test_a_trained_user_or_item_folds_in_where_it_was():
    model = solved(5, 500).model
    for weights, own, other, fold_in in [
        (WEIGHTS[4], model.users, model.items, model.fold_in_user),
        (WEIGHTS[:, 4], model.items, model.users, model.fold_in_item),
    ]:
        positives = np.flatnonzero(weights)
        folded = fold_in(other.observations(positives, weights[positives].astype(np.float32)))
        np.testing.assert_allclose(folded.factors[0], own.factors[4], atol=1e-3)


def test_a_warm_start_from_the_solution_stays_there():
    cold = solved(5, 500)
    warm = fit("wmf", dataset_of(WEIGHTS), cold.config.model_copy(update={"epochs": 1}), start=cold.model)
    np.testing.assert_allclose(embeddings_of(warm.model), embeddings_of(cold.model), atol=1e-3)
