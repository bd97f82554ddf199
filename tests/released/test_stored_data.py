import json
import math
import shutil
from collections import Counter
from datetime import datetime, timedelta

import pytest

from priora.artifacts.files import MANIFEST, load_artifact, save_artifact
from tests.end_to_end.traffic import recommend
from tests.processes import wait_for
from tests.released import FOLDER, RELEASES
from tests.released.deployment import answers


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


def unpack(release, deployment, folder):
    """Give the deployment the release's settings, and return the answers that the release gave."""
    shutil.unpack_archive(FOLDER / release / "deployment.zip", folder)
    deployment.configure((folder / "priora.toml").read_text())
    expected = json.loads((folder / "expected.json").read_text())
    expected["answers"]["popular newcomer"] = most_popular(expected["answers"]["interactions"])
    return expected


def most_popular(interactions):
    """The newcomer's popularity scores by brute force.

    The first release still counted an erased user, and left the half-life of ten years out of popularity.
    """
    liked = sorted((row for row in interactions if row["event"] != "no"), key=lambda row: row["timestamp"])
    times = {(row["user_id"], row["item_id"]): datetime.fromisoformat(row["timestamp"]) for row in liked}
    users, now = Counter(), max(times.values())
    for (_, item), time in times.items():
        if item not in ("i3", "i4"):  # hidden, and seen
            users[item] += 0.5 ** ((now - time) / timedelta(days=3650))
    return [{"score": math.log1p(count)} for _, count in users.most_common(5)]


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_deployment_answers_as_it_did_and_retrains(deployment, release):
    expected = unpack(release, deployment, deployment.home)
    deployment.run("migrate")
    server = deployment.serve()
    assert_holds(answers(server, expected["key"]), expected["answers"])

    deployment.run("train", "--model", "stars", "--warm-start", "--no-evaluate")
    server.headers["X-API-Key"] = expected["key"]
    wait_for(lambda: recommend(server, model="stars")["model_version"] == 2)


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_backup_restores_and_answers_as_its_deployment_did(each_deployment, tmp_path, release):
    expected = unpack(release, each_deployment, tmp_path / "original")
    each_deployment.run("restore", FOLDER / release / "backup.zip")
    assert_holds(answers(each_deployment.serve(), expected["key"]), expected["answers"])


def test_a_model_of_format_1_is_written_again_as_it_was_released(tmp_path):
    shutil.unpack_archive(FOLDER / "93c93f4" / "deployment.zip", tmp_path)
    directories = list((tmp_path / "models").iterdir())
    assert len(directories) == 4
    for directory in directories:
        save_artifact(load_artifact(directory), tmp_path / directory.name)
        assert (tmp_path / directory.name / MANIFEST).read_text() == (directory / MANIFEST).read_text()
