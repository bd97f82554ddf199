import json

import pytest

from tests.core.store.models.test_registry import publish


def test_versions_are_listed_with_their_state_through_a_rollback(deployment):
    store = deployment.open_store()
    for passed in (True, True, False):
        publish(store, passed)
    deployment.run("models", "rollback")
    listed = json.loads(deployment.run("models", "list", "--json").stdout)
    assert [(each["version"], each["state"]) for each in listed] == [
        (3, "refused"),
        (2, "retired"),
        (1, "live, pinned"),
    ]
    assert json.loads(deployment.run("models", "show", 3).stdout)["reasons"] == ["Because."]
    assert "refused" in deployment.run("models", "runs", "--limit", 1).stdout


def test_a_key_is_shown_once_and_never_listed(deployment):
    secret = deployment.run("keys", "create", "backend", "--scope", "read").stdout.strip()
    listing = deployment.run("keys", "list").stdout
    assert listing.splitlines()[1].split()[:2] == ["backend", "read"]
    assert secret not in listing


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["models", "rollback", "--model", "[red]"], "there is no model '[red]'"),
        (["keys", "revoke", "nobody"], "there is no key named 'nobody'"),
        (["schedule", "--cron", "61 * * * *"], "schedule.cron: Bad minute"),
    ],
)
def test_a_failure_is_one_line_that_names_its_cause(deployment, arguments, cause):
    result = deployment.run(*arguments, check=False)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in line


def test_a_file_that_is_no_database_is_named_as_such(deployment):
    (deployment.home / "priora.db").write_text("user_id,item_id\n" * 100)
    assert "file is not a database" in deployment.run("migrate", check=False).stderr
