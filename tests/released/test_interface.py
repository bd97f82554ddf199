import copy
import json

import pytest

from tests.released import FOLDER, RELEASES, interface
from tests.released.compatibility import breaks
from tests.released.refusals import refusals
from tests.service.site import Site

FIRST = "93c93f4"
SCHEMAS = "openapi/components/schemas"
TRAIN, FIT = "commands/priora train", "python/priora_trainer.fit"
GONE = object()


def recorded(release, name="interface"):
    return json.loads((FOLDER / release / f"{name}.json").read_text())


def edited(description, path, value):
    """A path's keys are joined by slashes, and a slash within a key is written ~."""
    *parents, last = (int(key) if key.isdecimal() else key.replace("~", "/") for key in path.split("/"))
    result = parent = copy.deepcopy(description)
    for key in parents:
        parent = parent[key]
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    return result


@pytest.fixture
def client(tmp_path):
    with Site(home=tmp_path) as site:
        yield site.client


def test_the_first_release_is_on_record():
    assert FIRST in RELEASES


@pytest.mark.parametrize("release", RELEASES)
def test_nothing_that_was_released_is_removed_or_narrowed(client, release):
    assert breaks(recorded(release), interface.describe(client.get("/openapi.json").json())) == []


@pytest.mark.parametrize("release", RELEASES)
def test_bad_requests_are_refused_as_they_were(client, release):
    assert refusals(client) == recorded(release, "refusals")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("openapi/paths/~v1~audience", GONE),
        ("openapi/paths/~v1~audience/get/operationId", "audience"),
        ("openapi/paths/~v1~audience/get/parameters/0", GONE),
        ("openapi/paths/~v1~audience/get/parameters/0/required", True),
        (f"{SCHEMAS}/SessionQuery/properties/k/maximum", 500),
        (f"{SCHEMAS}/SessionQuery/properties/k/default", 20),
        (f"{SCHEMAS}/SessionQuery/properties/strategy/enum", ["best"]),
        (f"{SCHEMAS}/SessionQuery/required", ["history"]),
        (f"{SCHEMAS}/Interaction/properties/user_id/anyOf/1", GONE),
        (f"{SCHEMAS}/Recommended/properties/title", GONE),
        (f"{SCHEMAS}/Recommended/properties/score", {"anyOf": [{"type": "number"}, {"type": "null"}]}),
        (f"{SCHEMAS}/Recommended/required", ["item_id"]),
        ("commands/priora models prune", GONE),
        (f"{TRAIN}/properties/--warm-start", GONE),
        (f"{TRAIN}/properties/--set/type", "string"),
        (f"{TRAIN}/required", ["--model"]),
        ("commands/priora evaluate/properties/--split/enum", ["recent"]),
        ("settings/priora.toml/properties/keep_versions", GONE),
        ("settings/priora.toml/$defs/ModelSettings/properties/warm_start", GONE),
        ("settings/bpr/properties/factors/maximum", 64),
        ("variables/env_prefix", "P_"),
        ("python/priora.errors.Conflict/enum", ["Conflict", "Exception"]),
        ("python/priora_trainer.Recommender.metrics", GONE),
        (f"{FIT}/properties/algorithm/position", GONE),
        (f"{FIT}/properties/threads/enum", ["int"]),
        (f"{FIT}/properties/evaluate/default", "False"),
    ],
)
def test_a_removal_or_a_narrowing_is_reported(path, value):
    assert breaks(recorded(FIRST), edited(recorded(FIRST), path, value))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("openapi/paths/~v1~more", {}),
        (f"{SCHEMAS}/SessionQuery/properties/where", {"type": "object"}),
        (f"{SCHEMAS}/SessionQuery/properties/k/maximum", 5_000),
        (f"{SCHEMAS}/SessionQuery/properties/strategy/enum", ["best", "cautious", "explore", "next"]),
        (f"{SCHEMAS}/Recommended/properties/reason", {"type": "string"}),
        (f"{TRAIN}/properties/--more", {"type": "string"}),
        ("settings/priora.toml/properties/more", {"type": "string"}),
        (f"{FIT}/properties/more", {"default": "None"}),
        (f"{FIT}/properties/threads/enum", ["int", "str", "NoneType"]),
    ],
)
def test_an_addition_passes(path, value):
    assert breaks(recorded(FIRST), edited(recorded(FIRST), path, value)) == []
