"""The settings of `priora serve`."""

from typing import Literal

from pydantic import BaseModel, Field

Keyless = Literal["local", "closed", "open"]
"""Until the first API key is made: serve this machine only, refuse everyone, or serve everyone."""


class ServiceSettings(BaseModel):
    """The top-level settings that only the service reads."""

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1, le=256)
    keyless: Keyless = "local"
    metrics: bool = True
    access_log: bool = False
    new_item_share: float = Field(0, ge=0, le=1)
