"""The compose file's own commands and environment, and the image's, run as processes against PostgreSQL."""

import json
import re
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import httpx
import pytest
import sqlalchemy as sa
import yaml

from tests.processes import free_port, wait_for

ROOT = Path(__file__).parents[2]


def test_the_containers_commands_take_posts_to_a_trained_model(deployment, postgres_url):
    dockerfile = (ROOT / "Dockerfile").read_text().rpartition("FROM")[2]
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert (
        services["migrate"]["environment"]
        == services["service"]["environment"]
        == services["trainer"]["environment"]
    )
    environment = dict(re.findall(r"(PRIORA_\w+)=(\S+)", dockerfile)) | services["service"]["environment"]

    # What Docker would supply: the mounts, the database's address, and a port of the container's own.
    mounts = {volume.split(":")[1]: volume.split(":")[0] for volume in services["service"]["volumes"]}
    assert mounts[environment["PRIORA_HOME"]] == "data"
    assert sa.make_url(environment["PRIORA_DATABASE_URL"]).host in services
    port = free_port()
    deployment.environment |= environment | {
        "PRIORA_HOME": str(deployment.home),
        "PRIORA_CONFIG": str(ROOT / mounts[environment["PRIORA_CONFIG"]]),
        "PRIORA_DATABASE_URL": postgres_url,
        "PRIORA_PORT": str(port),
    }

    deployment.run(*services["migrate"]["command"])
    deployment.start(*services["service"]["command"])
    _, *probe = json.loads(re.search(r'CMD (\["python".*)', dockerfile)[1].replace("8000", str(port)))
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))
        proxied = {"http_proxy": f"http://127.0.0.1:{dead_proxy.getsockname()[1]}"}
        check_health = partial(subprocess.run, [sys.executable, *probe], env=proxied, capture_output=True)
        wait_for(lambda: check_health().returncode == 0, pause=0.5)

    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client:
        clicks = [{"user_id": user, "item_id": (user + n) % 9} for user in range(20) for n in range(3)]
        assert client.post("/v1/interactions", json=clicks).status_code == 401
        client.headers["Authorization"] = (
            f"Bearer {deployment.run('keys', 'create', 'backend').stdout.strip()}"
        )
        wait_for(lambda: client.post("/v1/interactions", json=clicks).is_success)

        _, _, *check = services["trainer"]["healthcheck"]["test"]
        assert deployment.run(*check, check=False).returncode == 1
        deployment.start(*services["trainer"]["command"])
        wait_for(lambda: client.get("/v1/recommendations?user_id=1").json()["source"] == "model", seconds=300)
        assert deployment.run(*check, check=False).returncode == 0


def test_the_cluster_profile_has_dask_commands_that_meet_and_publishes_no_port():
    pytest.importorskip("distributed")
    from distributed.cli import dask_scheduler, dask_worker

    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    scheduler, worker = (
        program.main.make_context("dask", services[f"dask-{name}"]["command"][1:]).params
        for name, program in [("scheduler", dask_scheduler), ("worker", dask_worker)]
    )
    assert worker["scheduler"] == f"tcp://dask-scheduler:{scheduler['port']}"
    assert worker["scheduler"] in (ROOT / "deploy" / "priora.toml").read_text()
    assert [name for name, service in services.items() if "ports" in service] == ["service"]
    assert (ROOT / "Dockerfile").read_text().count("--extra cluster") == 2
