"""A real server under a memory cap. `benchmarks.request_cost` sends every request, to fresh servers."""

import json
import random
import socket
import sys

import pytest
from pydantic import TypeAdapter

from priora.config.settings import load_settings
from priora_service.http.parsing import parse_body
from priora_trainer.jobs import training_run
from tests import hostile

ITEMS = 500


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux to cap and read the server's memory")
def test_no_request_within_the_limits_takes_over_300_mb(deployment):
    store, rng = deployment.open_store(), random.Random(0)
    hostile.fill(store, ITEMS)
    training_run.run(load_settings(), store, training_run.Request(settings={"epochs": 8}, evaluate=False))
    server = deployment.serve()
    requests = list(hostile.requests(server.get("/openapi.json").json(), ITEMS))
    # Each kind of body goes to one of its routes.
    rng.shuffle(invalid := [request for request in requests if not request.is_valid])
    chosen = [*{r.name: r for r in invalid}.values()]
    chosen += [
        r
        for r in requests
        if r.is_valid and (r.method != "PUT" or r[1:3] == ("/v1/items", "distinct numbers as tags"))
    ]
    assert len(chosen) > 50
    for request in chosen:
        cost = hostile.send(server, request)
        assert cost.status == (200 if request.is_valid else 422), request
        assert cost.megabytes < (300 if request.is_valid else 200), request


def test_validation_stops_at_the_first_faults_and_names_their_places(site):
    items = [{"item_id": str(n), "tags": [""] * (1_000 if n > 2_000 else n in (3, 57))} for n in range(2_700)]
    faults = site.put("items", items, status=422)["errors"]
    assert [fault["field"] for fault in faults] == [
        "3.tags.0",
        "57.tags.0",
        *(f"2001.tags.{n}" for n in range(18)),
    ]


def test_brackets_and_colons_in_text_do_not_count_against_a_body(site):
    items = [{"item_id": str(n), "title": '\\"{[:' * 300 + "\\"} for n in range(200)]
    assert site.put("items", items)["accepted"] == 200
    assert "at most 300000 objects" in site.put("items", [*items, *[[]] * 300_000], status=422)["detail"]


def test_a_body_has_room_for_the_most_items_with_half_a_dozen_properties_each():
    own = {"a": 1, "b": True, "c": "x", "d": ["y"], "e": "2026-01-01", "f": {"lat": 1, "lon": 2}}
    item = {
        "item_id": "i",
        "title": "",
        "description": "",
        "tags": ["t"],
        "aliases": ["j"],
        "properties": own,
    }
    assert len(parse_body(json.dumps([item] * 10_000).encode(), TypeAdapter(list))) == 10_000


def test_an_idle_connection_is_kept_for_as_long_as_is_set(deployment):
    deployment.environment["PRIORA_KEEP_ALIVE"] = "1"
    with socket.create_connection(("127.0.0.1", deployment.serve().base_url.port), timeout=60) as connection:
        connection.sendall(b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 200")  # it ends before the usual 75 s
