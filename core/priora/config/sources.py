"""A table of the user's own, pulled before each scheduled run."""

from typing import Literal

from pydantic import Field, SecretStr

from priora.config.section import Section


class Source(Section):
    url: SecretStr
    query: str
    kind: Literal["interactions", "items", "users"] = "interactions"
    cursor: str | None = None  # a column that grows; with none, each pull reads everything
    overlap: int = Field(3600, ge=0, le=10**9)  # in seconds, or in the cursor's own units if it is a number
    key: str | None = None  # a column that identifies an interaction
    event: str | None = None
    skip_invalid: bool = False
