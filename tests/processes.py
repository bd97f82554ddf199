"""Priora as its users run it: real processes, on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx

from priora.config.settings import load_settings
from priora_migrations import open_store
from tests import forking

_PRIORA = [sys.executable, "-m", "priora_cli"]


def free_port():
    """Below the ports that outgoing connections take, so that it is still free when the server starts."""
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", 20_000 + secrets.randbelow(10_000))) as listener,
        ):
            return listener.getsockname()[1]


def wait_for(condition, seconds=120, pause=0.05):
    """Return the condition's first true value. The time allowed is long, and measures nothing."""
    for _ in range(int(seconds / pause)):
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(pause)
    raise AssertionError(f"still false after {seconds} s: {condition}")


class Process(subprocess.Popen):
    """A background command whose output is in `log`."""

    def __init__(self, command, log_file, **options):
        self.log_file = log_file
        with log_file.open("wb") as output:
            super().__init__(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)

    @property
    def log(self):
        return self.log_file.read_text()

    def stop(self):
        self.terminate()
        try:
            return self.wait(60)
        finally:
            self.kill()


class Deployment(ExitStack):
    """A home directory and its environment. Leaving the block stops what was started."""

    is_timed = True  # the tests unset it, and then fork commands and allow for a slow database

    def __init__(self, home, **environment):
        super().__init__()
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PRIORA_")}
        self.environment = {**inherited, "PRIORA_HOME": str(self.home), **environment}
        if not self.is_timed:
            self.environment.setdefault("PRIORA_DATABASE_TIMEOUT", "30")
        self.priora = _PRIORA
        self.started = []

    def configure(self, toml):
        (self.home / "priora.toml").write_text(toml)
        self.environment["PRIORA_CONFIG"] = str(self.home / "priora.toml")

    def open_store(self):
        settings = load_settings(home=self.home, database_url=self.environment.get("PRIORA_DATABASE_URL"))
        return self.enter_context(closing(open_store(settings)))

    def run(self, *arguments, check=True, **options):
        arguments = list(map(str, arguments))
        is_usual = all(
            name.startswith(("PRIORA_", "AWS_", "PYTEST_"))
            for name, _ in self.environment.items() - os.environ.items()
        )
        if not self.is_timed and self.priora == _PRIORA and is_usual and not options:
            result = forking.run(arguments, self.environment)
        else:
            command = [*self.priora, *arguments]
            result = subprocess.run(command, env=self.environment, capture_output=True, text=True, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == 0 or not check, result.stderr
        return result

    def start(self, *arguments, **options):
        log_file = self.home.with_name(f"{self.home.name}-{len(self.started)}.log")
        process = Process([*self.priora, *map(str, arguments)], log_file, env=self.environment, **options)
        self.started.append(process)
        self.callback(process.stop)
        return process

    def serve(self, *arguments, port=None, command="serve", **options):
        """An HTTP client of a new, ready server, which is the client's `process`."""
        port = port or free_port()
        client = self.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        )
        client.process = self.start(command, "--port", port, *arguments, **options)

        def ready():
            assert client.process.poll() is None, client.process.log
            return client.get("/health/ready").status_code == 200

        wait_for(ready)
        return client
