"""Running a `priora` command in a process forked from one that has done the imports, which take seconds."""

import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["alembic.command", "priora_migrations", "priora_trainer.jobs.training_run", "typer"]
)


def run(arguments, environment):
    """As `subprocess.run` with its output captured as text. No import may read the variables."""
    with TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _CONTEXT.Process(target=_main, args=(arguments, environment, outputs))
        process.start()
        process.join()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(file.read_text() for file in outputs)
        )


def _main(arguments, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, file in enumerate(outputs, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv[1:] = arguments
    runpy.run_module("priora_cli", run_name="__main__")
