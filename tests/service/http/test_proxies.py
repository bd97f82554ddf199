"""The service behind other people's proxies, and in generated clients."""

import re

import pytest

from priora.config.settings import load_settings
from priora.store import keys
from tests.processes import wait_for
from tests.service.site import Site

OUTSIDE = [
    [("X-Forwarded-For", "203.0.113.7")],
    [("X-Forwarded-For", "127.0.0.1, 203.0.113.7")],
    [("X-Forwarded-For", "203.0.113.7"), ("X-Forwarded-For", "127.0.0.1")],
    [("X-Forwarded-For", "203.0.113.7"), ("Host", "shop.example")],
    [("Forwarded", 'for=127.0.0.1, For="[2001:db8::1]:4711";proto=https')],
    [("Forwarded", "by=127.0.0.1;for=unknown")],
    [("X-Real-IP", "10.0.0.8")],
]
LOCAL = [
    [("X-Forwarded-For", "127.0.0.1:5000, ::1, ::ffff:127.0.0.1")],
    [("Forwarded", 'for="[::1]:4711";by=203.0.113.7')],
]


def statuses(site, cases):
    return [site.client.get("/v1/recommendations", headers=headers).status_code for headers in cases]


def test_with_no_key_a_proxy_on_this_machine_lets_no_other_machine_in(site):
    assert statuses(site, OUTSIDE + LOCAL) == [403] * len(OUTSIDE) + [200] * len(LOCAL)
    assert all("--keyless open" in site.client.get("/metrics", headers=each).text for each in OUTSIDE)
    assert site.client.get("/health/ready", headers=OUTSIDE[0]).status_code == 200
    site.client.headers["X-API-Key"] = keys.create(site.store, "shop", "read")
    wait_for(lambda: set(statuses(site, OUTSIDE)) == {200})


def test_an_open_service_answers_through_a_proxy(tmp_path):
    with Site(home=tmp_path, keyless="open") as site:
        assert set(statuses(site, OUTSIDE)) == {200}


@pytest.mark.parametrize("kept", ["", "/shop/priora"])
def test_the_docs_work_under_a_prefix_that_the_proxy_strips_or_keeps(tmp_path, kept):
    with Site(home=tmp_path, root_path="shop/priora/") as site:
        keys.create(site.store, "shop", "read")
        wait_for(lambda: site.client.get(f"{kept}/v1/recommendations").status_code == 401)
        links = re.findall(r"""(?:href=|src=|url: )["'](/[^"']+)""", site.client.get(f"{kept}/docs").text)
        assert len(links) == 4 and all(link.startswith("/shop/priora/") for link in links)
        paths = [link.removeprefix("/shop/priora") for link in links] + ["/", "/static/dashboard/app.js"]
        assert [site.client.get(kept + path).status_code for path in paths] == [200] * 6
        assert site.client.get("/shop/priora").url.path == "/shop/priora/"
        assert site.client.get(f"{kept}/openapi.json").json()["servers"] == [{"url": "/shop/priora"}]


def test_a_body_field_with_a_default_is_optional_in_a_generated_client(site):
    schemas = site.client.get("/openapi.json").json()["components"]["schemas"]
    fields = [field for schema in schemas.values() for field in schema.get("properties", {}).values()]
    assert fields and not any("default" in field for field in fields)
    assert schemas["SessionQuery"]["properties"]["k"]["description"].endswith("Default: 10.")
    assert "required" not in schemas["SessionQuery"]


def test_the_port_that_kubernetes_sets_for_a_service_named_priora_is_ignored(monkeypatch, tmp_path):
    monkeypatch.setenv("PRIORA_PORT", "tcp://10.0.0.1:8000")
    monkeypatch.setenv("PRIORA_PORT_8000_TCP", "tcp://10.0.0.1:8000")
    assert load_settings().port == 8000
    (tmp_path / "priora.toml").write_text("port = 9000")
    assert load_settings().port == 9000
