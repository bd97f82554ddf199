import re

import pytest
from fastapi.routing import iter_route_contexts

from priora.store import keys
from tests.processes import wait_for
from tests.service.site import Site

ROW = {"user_id": "u", "item_id": "a"}


def status(site, path="/v1/recommendations", method="GET", body=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return site.client.request(method, path, json=body, headers=headers).status_code


def make_key(site, scope):
    key = keys.create(site.store, scope, scope)
    wait_for(lambda: status(site) == 401 and status(site, x_api_key=key) == 200)
    return key


def test_once_a_key_exists_only_probes_and_pages_answer_without_one(site):
    make_key(site, "admin")
    table = [(m, r.path) for r in iter_route_contexts(site.client.app.routes) for m in r.methods or ()]
    answering = {path for method, path in table if status(site, path, method) != 401}
    assert len(table) > 25
    assert answering - {"/"} == {"/health/live", "/health/ready", "/docs", "/openapi.json"}


def test_each_scope_includes_those_before_it(site):
    calls = [("/metrics",), ("/v1/interactions", "POST", ROW), ("/v1/training-runs", "POST", {})]
    expected = {"read": [200, 403, 403], "write": [200, 200, 403], "admin": [200, 200, 202]}
    for scope, statuses in expected.items():
        key = make_key(site, scope)
        assert [status(site, *call, authorization=f"Bearer {key}") for call in calls] == statuses


def test_revoking_the_last_key_closes_the_service_without_a_restart(site):
    key = make_key(site, "read")
    keys.revoke(site.store, "read")
    wait_for(lambda: status(site, x_api_key=key) == 401)
    assert status(site) == 401


def test_a_closed_service_waits_for_its_first_key(tmp_path):
    with Site(home=tmp_path, keyless="closed") as site:
        assert status(site) == 401
        assert status(site, x_api_key=make_key(site, "read")) == 200


@pytest.mark.parametrize("keyless", ["local", "open"])
def test_with_no_key_a_web_page_cannot_drive_the_service(tmp_path, keyless):
    with Site(home=tmp_path, keyless=keyless) as site:
        write = ("/v1/interactions", "POST", ROW)
        assert status(site, *write, origin="https://shop.example") == 403
        assert status(site, *write, origin="null") == 403
        assert status(site, *write, host="localhost:8000", origin="http://localhost:3000") == 403
        assert status(site, sec_fetch_site="cross-site") == 403
        assert status(site, *write, host="rebound.example", origin="http://rebound.example") == 403
        assert status(site, host="rebound.example:8000", user_agent="Mozilla/5.0") == 403
        assert site.get("interactions")["interactions"] == []

        for host in ("localhost:8000", "127.0.0.1:8000", "[::1]:8000", "priora:8000"):
            assert status(site, host=host) == 200
            assert (
                status(site, *write, host=host, origin=f"http://{host}", sec_fetch_site="same-origin") == 200
            )
        assert status(site, host="priora.shop.example") == (200 if keyless == "open" else 403)


def test_the_docs_load_nothing_from_elsewhere(site):
    links = re.findall(r'(?:src|href)="([^"]+)"', site.client.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and status(site, link) == 200 for link in links)
