"""Running a `priora` command as a child of the scheduler, with its output in the scheduler's log."""

import logging
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TextIO

_POLL_SECONDS = 1
_GRACE_SECONDS = 20

logger = logging.getLogger(__name__)


def run(priora: Sequence[str], arguments: Sequence[str], while_waiting: Callable[[], None]) -> int:
    """Run a command to its end and return its exit code. If this is interrupted, the child is stopped."""
    # A file, not a pipe, so that the child can finish its run if the scheduler is killed.
    with NamedTemporaryFile() as sink, Path(sink.name).open(encoding="utf-8", errors="replace") as output:
        # Its own session, so that Ctrl-C reaches it once, through us.
        child = subprocess.Popen(
            [*priora, *arguments], stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, start_new_session=True
        )
        try:
            with suppress(OSError):  # when memory runs out, Linux is to choose the child
                Path(f"/proc/{child.pid}/oom_score_adj").write_text("1000")
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return child.wait(_POLL_SECONDS)
                _log(output, arguments)
                while_waiting()
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
            child.kill()
            _log(output, arguments)


def describe_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "was killed (SIGKILL), most likely because it ran out of memory"
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code} and left its message in the scheduler's output"


def _log(output: TextIO, arguments: Sequence[str]) -> None:
    levels = {"Error": logging.ERROR, "Warning": logging.WARNING}
    for line in filter(None, map(str.rstrip, output)):
        logger.log(
            levels.get(line.partition(":")[0], logging.INFO), line, extra={"command": " ".join(arguments)}
        )
