"""A PostgreSQL server that a test may stop."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.processes import free_port


class Server:
    def __init__(self, programs, directory):
        self.programs, self.directory, self.port = programs, directory, free_port()
        self.url = f"postgresql://priora@127.0.0.1:{self.port}/postgres"
        self.user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root

    def run(self, program, *arguments, check=True):
        command = [self.programs / program, "--pgdata", self.directory, *arguments]
        subprocess.run(command, user=self.user, cwd=self.directory, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.directory}"
        self.run("pg_ctl", "start", "--timeout", "600", "--log", self.directory / "log", "-o", options)

    def crash(self, check=True):
        self.run("pg_ctl", "stop", "--mode", "immediate", check=check)


@contextmanager
def own_postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("needs PostgreSQL's server programs: initdb is not on PATH")
    with tempfile.TemporaryDirectory() as directory:
        server = Server(Path(initdb).parent, Path(directory))
        if server.user:
            shutil.chown(directory, server.user)
        server.run("initdb", "--username", "priora", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.crash(check=False)
