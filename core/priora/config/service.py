"""The settings of `priora serve`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from priora.config.sections import Seconds

Keyless = Literal["local", "closed", "open"]
"""Until the first API key is made: serve this machine only, refuse everyone, or serve everyone."""


def _as_prefix(path: str) -> str:
    return f"/{path.strip('/')}".rstrip("/")


class ServiceSettings(BaseModel):
    """The top-level settings that only the service reads."""

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1, le=256)
    keyless: Keyless = "local"
    key_max_age: float = Field(60, ge=1)
    database_timeout: Seconds = 3
    keep_alive: int = Field(75, ge=1, le=86_400)  # longer than most load balancers keep an idle connection
    root_path: Annotated[str, AfterValidator(_as_prefix)] = Field("", pattern=r"^[\w./~-]*$")
    metrics: bool = True
    access_log: bool = False
    new_item_share: float = Field(0, ge=0, le=1)
