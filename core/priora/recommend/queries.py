"""The queries that the recommender answers, and their limits."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticKnownError

from priora.config.settings import DEFAULT_MODEL, ModelName
from priora.data.fields import EventName, Id, Rating, Tags, Timestamp
from priora.recommend.cursor import Cursor
from priora.scoring.prediction import DEFAULT_LEVEL

MAX_K = 1_000
MAX_LIST = 10_000
MAX_BATCH_ENTRIES = 100_000
MAX_FAULTS = 20
_RECORDS_AT_ONCE = 10

T = TypeVar("T")


def _stop_at_first_faults(records: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Validate a list of objects in pieces. Each object may have a thousand faults, and each costs memory."""
    if not isinstance(records, list) or len(records) <= _RECORDS_AT_ONCE:
        return validate(records)
    if len(records) > MAX_LIST:
        sizes = {"field_type": "List", "max_length": MAX_LIST, "actual_length": len(records)}
        raise PydanticKnownError("too_long", sizes)
    valid, faults = [], 0
    for start in range(0, len(records), _RECORDS_AT_ONCE):
        try:
            valid += validate(records[start : start + _RECORDS_AT_ONCE])
        except ValidationError as error:
            if (faults := faults + error.error_count()) >= MAX_FAULTS:
                break
    # Validated from the start, each fault has its place in the whole list.
    return validate(records[: start + _RECORDS_AT_ONCE]) if faults else valid


Records = Annotated[list[T], Field(max_length=MAX_LIST), WrapValidator(_stop_at_first_faults)]
Ids = Annotated[list[Id], Field(max_length=MAX_LIST)]
Position = Annotated[int, Field(ge=0, le=2**53)]
Length = Annotated[int, Field(ge=1, le=MAX_K, description="How many to return.")]
Level = Annotated[float, Field(gt=0, lt=1, description="The probability between `lower` and `upper`.")]
Strategy = Literal["best", "next", "factors", "trending", "cautious", "explore"]


def example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Query(Input):
    model: ModelName = Field(DEFAULT_MODEL, description="The named model to ask.")
    after: Position = Field(0, description="A write's `position`. The answer includes that write.")


class Filters(Query):
    exclude: Ids = Field(default_factory=list, description="Items to leave out.")
    tag: Tags = Field(default_factory=list, description="Only items with all of these tags.")
    any_tag: Tags = Field(default_factory=list, description="Only items with at least one of these tags.")
    exclude_tag: Tags = Field(default_factory=list, description="Leave out items with any of these tags.")


class PersonalFilters(Filters):
    include_seen: bool = Field(False, description="Keep items that the user has seen, but for dislikes.")


class ListOptions(PersonalFilters):
    k: Length = 10
    strategy: Strategy = Field(
        "best",
        description="`best` orders by `score`, `next` by what the user is likeliest to take up next, "
        "`factors` by the factor model alone, and `trending` by what many are taking up now. Under a "
        "Bayesian model, `cautious` orders by `lower` and `explore` by a draw from the posterior.",
    )
    seed: Position | None = Field(None, description="Makes `explore` repeatable.")
    level: Level = DEFAULT_LEVEL
    diversity: float = Field(0, ge=0, le=1, description="How much score to give up for unlike items.")
    new_item_share: float | None = Field(
        None, ge=0, le=1, description="The share of the list kept for new items. By default, the setting."
    )

    @property
    def uses_posterior(self) -> bool:
        """Whether the strategy may prefer an item with any score."""
        return self.strategy in ("cautious", "explore")

    @property
    def pool_size(self) -> int:
        """How many of the best items a list is chosen from. One more than k tells whether a page follows."""
        return max(50, 4 * self.k) if self.diversity else self.k + 1


class ListQuery(ListOptions):
    user_id: Id | None = Field(None, description="Without one, the list is of what is popular.")
    cursor: Cursor | None = Field(None, description="The previous page's `next_cursor`.")


class SessionEvent(Input):
    item_id: Id
    event: EventName | None = None
    rating: Rating | None = None
    timestamp: Timestamp | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _from_bare_id(cls, value: object, validate: ModelWrapValidatorHandler[Self]) -> "SessionEvent":
        if isinstance(value, dict | cls):
            return validate(value)
        return Liked.model_construct(item_id=validate({"item_id": value}).item_id)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [handler(schema), {"type": "string", "minLength": 1}, {"type": "integer"}]}


class Liked(SessionEvent):
    """A bare ID in a session. It counts in the item's favour, whatever the model learns from."""


class SessionQuery(ListQuery):
    model_config = example(history=[{"item_id": "job-7", "rating": 5}], k=3)

    history: Records[SessionEvent] = Field(
        default_factory=list,
        description="Interactions, or the bare IDs of liked items. They count, and are not stored.",
    )
    candidates: Ids | None = Field(None, description="Rank only these items.")


class BatchQuery(ListOptions):
    model_config = example(user_ids=["ada", "grace"], k=3)

    user_ids: list[str | int] = Field(max_length=MAX_LIST, description="A bad ID fails only its own result.")
    candidates: Ids | None = Field(None, description="Rank only these items.")

    @model_validator(mode="after")
    def _of_bounded_size(self) -> Self:
        if len(self.user_ids) * self.k > MAX_BATCH_ENTRIES:
            raise ValueError(f"the number of user_ids times k must be at most {MAX_BATCH_ENTRIES}")
        return self


class PreferenceQuery(Query):
    user_id: Id
    item_a: Id
    item_b: Id


class PredictionQuery(Query):
    model_config = example(user_id="ada", item_ids=["job-7", "job-9"])

    user_id: Id
    item_ids: Ids
    level: Level = DEFAULT_LEVEL


class SimilarQuery(Filters):
    item_id: Id
    k: Length = 10


class AudienceQuery(Query):
    item_id: Id
    k: Length = 10
    include_seen: bool = Field(False, description="Keep users who have seen the item, but for dislikes.")


class ExplanationQuery(PersonalFilters):
    user_id: Id
    item_id: Id
    strategy: Literal["best", "next", "factors"] = Field("best", description="The list to explain.")
