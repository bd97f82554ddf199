"""An import's progress: a bar on a terminal, and a line now and then in a log."""

import time

from rich.console import Console

from priora.ingest.importing import ProgressListener
from priora_cli.console import progress_bar, stderr

_SECONDS_BETWEEN_LINES = 2


class ConsoleProgress(ProgressListener):
    """Prints an import's messages to `results`, and its progress to standard error."""

    def __init__(self, results: Console) -> None:
        self._results = results
        self._bar = progress_bar()
        self._task = self._bar.add_task("", total=None)
        self._last_line = time.monotonic()

    def message(self, line: str) -> None:
        self.close()
        self._results.print(line)

    def progress(self, stage: str, done: int = 0, total: int | None = None) -> None:
        if stderr.is_terminal:
            self._bar.update(self._task, description=stage, completed=done, total=total)
            self._bar.start()
        elif time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES:
            stderr.print(f"{stage}: {done:,} of {total:,} ({done / total:.0%})" if total else stage)
            self._last_line = time.monotonic()

    def close(self) -> None:
        """Hide the bar. More progress shows it again."""
        if self._bar.live.is_started:
            self._bar.stop()
