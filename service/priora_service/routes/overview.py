"""The state of a deployment at a glance, and finding its users and items."""

from http import HTTPStatus
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from priora import clock
from priora.config.settings import DEFAULT_MODEL, ModelName
from priora.errors import NotFound
from priora.recommend.answers import documented
from priora.recommend.queries import Input, Length
from priora.recommend.state.serving_model import Knowledge
from priora_service.dashboard.alerts import Trouble, troubles
from priora_service.dashboard.summary import FoundItem, FoundUser, surveying
from priora_service.dashboard.timeline import Activity
from priora_service.http.routing import Here, InQuery, router
from priora_service.live.worker import Worker

reads = router("Overview", "read")


class ThroughModel(Input):
    model: ModelName | None = Field(None, description="Whose copy of the data to read. By default, any.")


class Period(ThroughModel):
    days: Annotated[int, Field(ge=1, le=36_500)] | None = Field(
        None, description="Limits `activity` to the last so many days."
    )


class Lookup(ThroughModel):
    kind: Literal["items", "users"] = "items"
    query: str = Field("", max_length=255, description="Words that the ID or the title has to contain.")
    k: Length = 10


@documented()
class Overview(TypedDict):
    model_version: int | None
    interactions: int
    users: int
    """Those with an interaction."""
    items: int
    available_items: int
    """Those that a list may hold now."""
    activity: Activity
    problems: list[Trouble]


@documented()
class Matches(TypedDict):
    model_version: int | None
    matches: list[FoundItem] | list[FoundUser]
    """An exact ID first, and then those with the most interactions."""


@reads.get("/v1/overview")
def get_overview(worker: Here, query: InQuery[Period]) -> Overview:
    """Counts, interactions over time, and anything that is wrong. It answers while the database is down."""
    knowledge = _served(worker, query.model)
    with surveying(knowledge) as survey:
        counts = survey.census.count()
    stock = knowledge.shelf.stock()
    return {
        "model_version": knowledge.version,
        "interactions": int(counts.by_item.sum()),
        "users": int(np.count_nonzero(counts.by_user)),
        "items": stock.size - int(knowledge.shelf.retired[: stock.size].sum()),
        "available_items": stock.size - len(stock.unavailable),
        "activity": counts.timeline.activity(query.days, clock.now()),
        "problems": troubles(worker),
    }


@reads.get("/v1/search")
def search(worker: Here, lookup: InQuery[Lookup]) -> Matches:
    """Find items by ID or title, or users by ID, whatever the case and accents."""
    knowledge = _served(worker, lookup.model)
    with surveying(knowledge) as survey:
        if lookup.kind == "users":
            return {"model_version": knowledge.version, "matches": survey.find_users(lookup.query, lookup.k)}
        survey.follow_titles(worker.store, knowledge.position)
        return {"model_version": knowledge.version, "matches": survey.find_items(lookup.query, lookup.k)}


def _served(worker: Worker, name: str | None) -> Knowledge:
    """Every model knows the whole log, so none is loaded for these routes' sake."""
    serving = worker.models.serving
    if not serving:
        raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "the models are still loading")
    if name is None:
        return serving.get(DEFAULT_MODEL) or serving[min(serving)]
    if name not in serving:
        raise NotFound(f"no model {name!r} is being served")
    return serving[name]
