"""Ranking for held-out users. The lists come from the recommender that serves them."""

from collections.abc import Callable

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.data.arrays import Floats, Ints
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Events, History
from priora.recommend.candidates import score_blocks
from priora.recommend.eligibility import Eligibility
from priora.recommend.lists import recommend_many
from priora.recommend.queries import ListOptions
from priora.recommend.state.serving_model import ServingModel
from priora.scoring.factor_model import FactorModel, Side
from priora_trainer.evaluation.held_out import HeldOut
from priora_trainer.evaluation.measure import Measure
from priora_trainer.evaluation.metrics import DEFAULT_K, area_under_curve, ranking_metrics
from priora_trainer.execution.threads import Workers

_USERS_PER_TASK = 512


class Ranking:
    """The top k items of each held-out user, from any factors with a row for each held-out user and item."""

    def __init__(
        self, test: HeldOut, users: Floats, items: Floats, k: int = DEFAULT_K, workers: Workers | None = None
    ) -> None:
        self._held_out, self._workers = test, workers
        self._model, self._options = _serving_model(test, users, items), ListOptions.model_construct(k=k)
        self._lists: Ints = np.full((len(users), min(k, len(items))), -1, np.int64)
        self._for_all_users(self._recommend)

    def metrics(self) -> dict[str, Measure]:
        return ranking_metrics(self._lists, self._held_out.feedback, self._options.k)

    def catalogue_coverage(self) -> float:
        """The share of items that are on anyone's list."""
        return len(np.unique(self._lists[self._lists >= 0])) / len(self._held_out.items)

    def auc(self) -> Measure:
        """The area under each user's ROC curve, over all the items that they have not seen."""
        model, feedback, areas = self._model, self._held_out.feedback, np.zeros(len(self._lists))

        def measure(first: int, user_ids: list[str]) -> None:
            eligibility = Eligibility(model.catalogue, self._options)
            blocks = score_blocks(model, map(model.users.get, user_ids), eligibility, include_seen=False)
            for row, scores in enumerate((scores for _, block in blocks for scores in block), first):
                relevant = feedback.indices[feedback.indptr[row] : feedback.indptr[row + 1]]
                areas[row] = area_under_curve(scores, relevant)

        self._for_all_users(measure)
        return Measure.per_user(areas)

    def _recommend(self, first: int, user_ids: list[str]) -> None:
        for row, (_, page) in enumerate(recommend_many(self._model, user_ids, self._options), first):
            self._lists[row, : len(page.items)] = page.items

    def _for_all_users(self, task: Callable[[int, list[str]], None]) -> None:
        user_ids, run_all = list(self._held_out.users), self._workers.map if self._workers else map
        firsts = range(0, len(user_ids), _USERS_PER_TASK)
        list(run_all(lambda first: task(first, user_ids[first : first + _USERS_PER_TASK]), firsts))


def _serving_model(held_out: HeldOut, users: Floats, items: Floats) -> ServingModel:
    """A model of these factors in which each user has already seen what `held_out` says."""
    seen, rules = held_out.seen, FeedbackRules()
    zeros = np.broadcast_to(np.int32(0), len(seen.indices))
    events = Events(seen.row_index, seen.indices, zeros, seen.values, zeros, [""])
    user_side = Side.of(held_out.users, users, seen.counts)
    model = FactorModel("ranking", user_side, Side.of(held_out.items, items, seen.column_counts))
    history = History(held_out.users, held_out.items, seen.indptr, events)
    return ServingModel(Artifact("held out", model, history, rules), rules)
