import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import command
from alembic.script import ScriptDirectory

import priora_migrations
from priora.config.settings import load_settings
from priora.data.interactions import Interaction
from priora.errors import BrokenModel, Conflict, NotFound
from priora.store import catalogue, keys, leases, tables
from priora.store.interactions import log
from priora.store.models import registry, runs
from tests.core.tiny_model import tiny_artifact


def publish(store, passed=True, name="default", position=0):
    with leases.hold(store, leases.TRAINER) as lease:
        run = runs.start(store, lease, name)
        registry.publish(store, lease, run, tiny_artifact(position=position), passed, ["Because."])
    return runs.get(store, run.run_id)


def live(store):
    return registry.get_version(store, "default").version


def change_lease(store, **values):
    with store.write() as connection:
        connection.execute(tables.leases.update().values(values))


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # compared on PostgreSQL only
def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store.read() as connection:
        config = priora_migrations.alembic_config(connection)
        command.check(config)
    assert ScriptDirectory.from_config(config).get_current_head() == priora_migrations.HEAD


def test_processes_that_meet_a_new_database_at_once_all_start(each_deployment):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: each_deployment.run("keys", "list", check=False), range(3)))
    assert [result.stderr for result in results] == [""] * 3


def test_a_database_of_a_newer_priora_is_refused(store, database_url):
    with store.write() as connection:
        connection.exec_driver_sql("UPDATE priora_schema SET version_num = '9999'")
    with pytest.raises(Conflict, match="upgrade Priora"):
        priora_migrations.open_store(load_settings(database_url=database_url))


def test_only_a_version_that_passed_goes_live_unless_promoted(store):
    assert [publish(store).status, publish(store, passed=False).status] == ["published", "refused"]
    assert live(store) == registry.promote(store, "default").version == 1
    registry.promote(store, "default", 2)
    assert live(store) == 2


def test_a_rollback_skips_refused_versions_and_stays_until_released(store):
    for passed in (True, False, True):
        publish(store, passed)
    registry.roll_back(store, "default")
    assert (publish(store).status, live(store)) == ("held", 1)
    with pytest.raises(Conflict, match="no earlier version"):
        registry.roll_back(store, "default")
    registry.release(store, "default")
    assert (publish(store).status, live(store)) == ("published", 5)


def test_a_damaged_version_cannot_be_made_live(store):
    first = publish(store)
    publish(store)
    (store.files.root / first.directory / "model.items.rows.factors.npy").write_bytes(b"")
    with pytest.raises(BrokenModel, match=r"model\.items\.rows\.factors\.npy"):
        registry.roll_back(store, "default")
    assert live(store) == 2


def test_pruning_keeps_the_live_version_and_its_fallback_before_newer_refusals(store):
    for passed in (True, True, True, False, False):
        publish(store, passed)
    assert registry.prune(store, "default", keep=3) == [1, 4]
    kept = {version.directory for version in registry.all_versions(store, "default")}
    assert {path.name for path in store.files.root.iterdir()} == kept
    assert publish(store).version == 6
    with pytest.raises(NotFound):
        registry.promote(store, "default", 1)


def test_a_deletion_is_kept_while_any_model_from_before_it_is(store):
    def deletions():
        with store.read() as connection:
            return connection.execute(tables.deletions.select()).all()

    log.append(store, [[Interaction("u", "a")]])
    publish(store, name="other", position=1)
    erased = catalogue.erase_user(store, "u").position
    publish(store, position=erased)
    registry.prune(store, "default", keep=1)
    assert deletions() == [(erased, "u", None)]
    publish(store, name="other", position=erased)
    registry.prune(store, "other", keep=1)
    assert deletions() == []


def test_there_is_one_trainer_at_a_time(store):
    with (
        leases.hold(store, leases.TRAINER),
        pytest.raises(Conflict, match="another trainer is running"),
        leases.hold(store, leases.TRAINER),
    ):
        pass
    assert not leases.is_held(store, leases.TRAINER)


def test_a_trainer_whose_lease_expired_cannot_publish(store):
    with leases.hold(store, leases.TRAINER) as stale:
        run = runs.start(store, stale, "default")
        change_lease(store, expires_at=0)
        publish(store)
        with pytest.raises(Conflict, match="lease expired"):
            registry.publish(store, stale, run, tiny_artifact(), True, [])
    assert len(registry.all_versions(store, "default")) == 1
    assert "lease expired" in runs.get(store, run.run_id).cause


def test_the_lease_of_a_dead_process_on_this_machine_is_not_waited_out(store):
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        pass
    with leases.hold(store, leases.TRAINER):
        change_lease(store, process_id=dead.pid)
        assert publish(store).status == "published"


def test_a_key_is_stored_only_as_a_hash_and_its_name_is_free_once_revoked(store):
    secret = keys.create(store, "backend", "write")
    assert secret not in repr(keys.all_keys(store))
    with pytest.raises(Conflict):
        keys.create(store, "backend", "read")
    keys.revoke(store, "backend")
    keys.create(store, "backend", "read")
    assert [(key.scope, key.revoked_at is None) for key in keys.all_keys(store)] == [
        ("write", False),
        ("read", True),
    ]
