"""An import's progress: a bar on a terminal, and a line now and then in a log."""

import time
from typing import Self

from rich.console import Console

from priora.ingest.importing import ProgressListener
from priora_cli.console import progress_bar, stderr

_SECONDS_BETWEEN_LINES = 2


class Terminal(ProgressListener):
    def __init__(self, results: Console) -> None:
        self._results = results
        self._bar = progress_bar()
        self._task = self._bar.add_task("", total=None)
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_bar()

    def message(self, line: str) -> None:
        self._hide_bar()
        self._results.print(line)

    def progress(self, stage: str, done: int = 0, total: int | None = None) -> None:
        if stderr.is_terminal:
            self._bar.update(self._task, description=stage, completed=done, total=total)
            self._bar.start()
        elif time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES:
            stderr.print(f"{stage}: {done:,} of {total:,} ({done / total:.0%})" if total else stage)
            self._last_line = time.monotonic()

    def _hide_bar(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
