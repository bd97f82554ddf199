"""When to retrain."""

from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator

from priora import clock
from priora.config.section import Section


class Schedule(Section):
    cron: str = "0 * * * *"
    timezone: ZoneInfo = ZoneInfo("UTC")
    after_interactions: int | None = Field(None, ge=1)

    @field_validator("cron")
    @classmethod
    def _comes_due(cls, cron: str) -> str:
        try:
            next(CronSim(cron, datetime.now()))
        except (CronSimError, StopIteration) as error:
            raise ValueError(
                f"{str(error) or 'It never comes due'}; '0 3 * * *' is 03:00 every day"
            ) from error
        return cron

    def next_after(self, time: int) -> int:
        return clock.to_microseconds(
            next(CronSim(self.cron, clock.to_datetime(time).astimezone(self.timezone)))
        )
