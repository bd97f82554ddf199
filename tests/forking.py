"""Running a `priora` command in a process forked from one that has done the imports, which take seconds.

No import may read the command's environment.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from multiprocessing import forkserver
from pathlib import Path
from signal import SIGKILL, SIGTERM
from tempfile import TemporaryDirectory
from unittest.mock import patch

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])


class Fork:
    """A running command, with the methods of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, environment, stdout, stderr):
        with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
            forkserver.ensure_running()
        for file in stdout, stderr:
            file.write_text("")
        self._process = _CONTEXT.Process(target=_main, args=(arguments, environment, [stdout, stderr]))
        self._process.start()
        self.args, self.pid = arguments, self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(SIGTERM)

    def kill(self):
        self.send_signal(SIGKILL)


def run(arguments, environment):
    """As `subprocess.run` with its output captured as text."""
    with TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        code = Fork(arguments, environment, *outputs).wait()
        return subprocess.CompletedProcess(arguments, code, *(file.read_text() for file in outputs))


def _main(arguments, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, file in enumerate(outputs, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND), descriptor)
    sys.argv[1:] = arguments
    runpy.run_module("priora_cli", run_name="__main__")
