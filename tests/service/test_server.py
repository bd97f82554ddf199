"""`priora serve` and `priora recommend`, as real processes."""

import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import yaml

from priora.store import key_values, keys
from tests.processes import wait_for
from tests.service.live.test_worker import metric
from tests.service.site import Site

ALERTS = Path(__file__).parents[2] / "deploy" / "alerts.yml"


def entries(process):
    return [json.loads(line) for line in process.log.splitlines()]


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_two_workers_share_their_metrics_log_no_secret_and_end_with_their_supervisor(deployment):
    with Site(home=deployment.home) as site:
        site.staircase(3)
    key = keys.create(deployment.open_store(), "shop", "write")
    client = deployment.serve("--workers", 2, "--access-log")
    client.headers.update({"authorization": f"Bearer {key}", "connection": "close"})

    def ask_until_both_have_answered():
        assert client.get("/v1/recommendations?user_id=private").json()["source"] == "popular"
        asked.append(1)
        return (
            len({e["pid"] for e in entries(client.process) if e.get("route") == "/v1/recommendations"}) == 2
        )

    asked = []
    wait_for(ask_until_both_have_answered)
    wait_for(
        lambda: (
            metric(client, "priora_request_duration_seconds_count", route="/v1/recommendations") == len(asked)
        )
    )
    assert metric(client, "priora_recommendations_total", source="popular") == len(asked)
    rules = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
    key_values.set_source_error(deployment.open_store(), "orders", "it timed out")
    watched = {name for rule in rules for name in re.findall(r"priora_\w+", rule["expr"])}
    assert watched <= set(re.findall(r"^priora_\w+", client.get("/metrics").text, re.MULTILINE))
    assert key not in client.process.log
    assert "private" not in client.process.log

    worker = next(e["pid"] for e in entries(client.process) if "route" in e)
    os.kill(worker, signal.SIGSTOP)
    time.sleep(1)  # the supervisor is now waiting for its answer to a health check, for up to a minute
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: client.process.log.count("serves version 1") == 3, seconds=45)
    assert wait_for(lambda: metric(client, "priora_recommendations_total")) == len(asked)
    client.process.kill()
    wait_for(lambda: refuses_connections(client.base_url.port))


def test_it_stays_on_loopback_without_a_key_and_says_when_its_port_is_taken(deployment):
    assert (
        "priora keys create" in deployment.run("serve", "--host", "0.0.0.0", check=False, timeout=120).stderr
    )
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = deployment.run("serve", "--port", taken.getsockname()[1], check=False, timeout=120)
    assert (result.returncode, "in use" in result.stderr) == (1, True)


def test_the_service_imports_neither_numba_nor_the_trainer():
    program = "import sys, priora_service.server; print({'numba', 'priora_trainer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_schemathesis_finds_no_failure_and_no_mismatch_with_the_schema(deployment):
    with Site(home=deployment.home) as site:
        site.two_tastes(users=10, items=8)
        site.train("bpmf", factors=2, epochs=20)
    client = deployment.serve()
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    checks += ",response_headers_conformance,negative_data_rejection,unsupported_method"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json", "--seed=1"]
    command += [
        f"--checks={checks}",
        "--phases=examples,fuzzing",
        "--max-examples=12",
        "--suppress-health-check=all",
    ]
    environment = os.environ | {"NO_PROXY": "127.0.0.1"}
    result = subprocess.run(
        [*command, "--request-timeout=120"], capture_output=True, text=True, env=environment
    )
    assert result.returncode == 0, result.stdout
    assert metric(client, "priora_request_duration_seconds_count", status="200") > 100
    assert client.process.stop() == 0
    assert "error" not in {entry["level"] for entry in entries(client.process)}


def test_a_batch_export_has_the_served_lists_and_respects_a_cap(deployment, tmp_path):
    with Site(home=deployment.home) as site:
        site.staircase(12)
        site.add("newcomer", "0")
        site.put("users", {"user_id": "silent"})
        served = {user: site.top(user, k=3) for user in ("u", "newcomer", "silent")}

    def rows(*options):
        deployment.run("recommend", tmp_path / "mail.csv", "-k", 3, *options)
        return list(csv.DictReader((tmp_path / "mail.csv").read_text().splitlines()))

    assert [(r["user_id"], r["item_id"]) for r in rows()] == [(u, i) for u in served for i in served[u]]
    capped = rows("--max-per-item", 1, "--user", "u", "--user", "newcomer")
    assert (len(capped), set(Counter(row["item_id"] for row in capped).values())) == (6, {1})
    ran_out = deployment.run("recommend", "-k", 20, "--max-per-item", 1, "--user", "u", "--user", "newcomer")
    assert "12 recommendations for 1 users" in ran_out.stderr and "left for 1 more" in ran_out.stderr
    assert "k:" in deployment.run("recommend", "-k", 0, check=False).stderr
