import json
import shutil

import pytest

from tests.end_to_end.release import FOLDER, answers
from tests.end_to_end.traffic import recommend
from tests.processes import wait_for


def assert_holds(found, expected):
    """A later release may add fields, and another processor may round differently."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-4)
    else:
        assert found == expected


@pytest.mark.parametrize("name", ["format-1"])
def test_a_released_deployment_answers_as_it_did_and_retrains(deployment, name):
    shutil.unpack_archive(FOLDER / f"{name}.zip", deployment.home)
    deployment.configure((deployment.home / "priora.toml").read_text())
    expected = json.loads((deployment.home / "expected.json").read_text())
    deployment.run("migrate")
    server = deployment.serve()
    assert_holds(answers(server, expected["key"]), expected["answers"])

    deployment.run("train", "--model", "stars", "--warm-start", "--no-evaluate")
    server.headers["X-API-Key"] = expected["key"]
    wait_for(lambda: recommend(server, model="stars")["model_version"] == 2)
