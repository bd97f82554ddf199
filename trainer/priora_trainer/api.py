"""Priora in a notebook: fit, recommend, compare a pair, save and load, with no database or server."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from priora.artifacts.artifact import Artifact
from priora.artifacts.files import load_artifact, save_artifact
from priora.data.feedback import FeedbackRules
from priora.errors import InvalidInput
from priora.scoring import prediction
from priora.scoring.embeddings import Embeddings
from priora.scoring.top_k import INELIGIBLE, top_k
from priora_trainer.algorithms import find
from priora_trainer.frames import Id, TagsById, as_text, to_snapshot
from priora_trainer.training.pipeline import train
from priora_trainer.training.spec import Recipe, suited_to


class Prediction(NamedTuple):
    item_id: str
    score: float
    lower: float | None  # of the central 90% predictive interval, where the model has one
    upper: float | None


class Recommender:
    """A fitted model, from `fit` or `load`. An unknown user or item gets the prior's guess."""

    def __init__(self, fitted: Artifact) -> None:
        self._artifact, self._model = fitted, fitted.model

    @property
    def algorithm(self) -> str:
        return self._artifact.algorithm

    @property
    def config(self) -> Mapping[str, Any]:
        """Every setting, as it was given or chosen."""
        return self._artifact.config

    @property
    def metrics(self) -> Mapping[str, Any]:
        """The held-out figures, the learning curve and any warnings."""
        return self._artifact.metrics

    def recommend(self, user_id: Id, k: int = 10, *, include_seen: bool = False) -> list[Prediction]:
        """The user's best items, best first. A user whom the model does not know gets the most popular."""
        if not isinstance(k, Integral) or k < 1:
            raise InvalidInput("k must be a whole number, at least 1")
        items, user = self._model.items, self._user(user_id)
        is_known = as_text(user_id) in self._model.users.ids
        scores = items.factors @ user.factors[0] if is_known else items.counts.astype(np.float32)
        if not include_seen:
            seen = items.ids.rows(self._seen(user_id))
            scores[seen[seen >= 0]] = INELIGIBLE
        return self.predict(user_id, [items.ids[row] for row in top_k(scores, k).tolist()])

    def predict(self, user_id: Id, item_ids: Iterable[Id]) -> list[Prediction]:
        """In the order asked. For a rating model the score is the predicted rating."""
        if isinstance(item_ids, str | Integral):
            raise InvalidInput("item_ids must be a list of IDs, not one ID")
        if not (ids := list(map(as_text, item_ids))):
            return []
        user, items = self._user(user_id), Embeddings.stack(list(map(self._item, ids)))
        scores, reach = prediction.scores(user, items), prediction.half_widths(self._model, user, items)
        bounds = (
            [[None] * len(ids)] * 2
            if reach is None
            else [(scores - reach).tolist(), (scores + reach).tolist()]
        )
        return list(map(Prediction, ids, scores.tolist(), *bounds))

    def preference(self, user_id: Id, item_a: Id, item_b: Id) -> float:
        """The probability that the user prefers a to b."""
        user, a, b = self._user(user_id), self._item(item_a), self._item(item_b)
        return float(prediction.preferences(self._model, user, a, b)[0])

    def save(self, directory: str | PathLike[str]) -> None:
        """Create a directory of .npy files and a JSON manifest. One that exists is never overwritten."""
        if Path(directory).exists():
            raise InvalidInput(f"{directory} exists; save the model under a new name")
        save_artifact(self._artifact, Path(directory))

    def __repr__(self) -> str:
        users, items = len(self._model.users.ids), len(self._model.items.ids)
        return f"<Recommender {self.algorithm}: {users:,} users, {items:,} items>"

    def _user(self, user_id: Id) -> Embeddings:
        row = self._model.users.ids.row(as_text(user_id))
        return (
            self._model.fold_in_user()
            if row is None
            else self._model.users.embeddings.take(slice(row, row + 1))
        )

    def _item(self, item_id: Id) -> Embeddings:
        row = self._model.items.ids.row(as_text(item_id))
        return (
            self._model.fold_in_item()
            if row is None
            else self._model.items.embeddings.take(slice(row, row + 1))
        )

    def _seen(self, user_id: Id) -> list[str]:
        history = self._artifact.history
        if (row := history.users.row(as_text(user_id))) is None:
            return []
        events = history.of_user(row)
        return [history.items[item] for item in events.item_index[self._artifact.rules.seen(events)].tolist()]


def fit(
    interactions: Any,
    algorithm: str | None = None,
    *,
    user_tags: TagsById | None = None,
    item_tags: TagsById | None = None,
    min_rating: float | None = None,
    evaluate: bool = True,
    threads: int | None = None,
    **settings: Any,
) -> Recommender:
    """Train as `priora train` does.

    `interactions` is a data frame with the columns user_id and item_id, and optionally rating and timestamp,
    or a SciPy sparse matrix of users × items. `settings` are the algorithm's, such as `factors=32`.
    """
    snapshot, rules = (
        to_snapshot(interactions, user_tags or {}, item_tags or {}),
        FeedbackRules(min_rating=min_rating),
    )
    plain = {key: value.item() if isinstance(value, np.generic) else value for key, value in settings.items()}
    recipe = Recipe(find(algorithm or suited_to(snapshot.events, rules)[0]), rules, plain)
    return Recommender(train(snapshot, recipe, evaluate=evaluate, threads=threads).artifact(snapshot))


def load(directory: str | PathLike[str]) -> Recommender:
    """A model from `Recommender.save`, or a version from a deployment's models directory."""
    return Recommender(load_artifact(Path(directory)))
