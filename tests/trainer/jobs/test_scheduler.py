"""The scheduler's decisions, with a child that publishes at once or dies as told."""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from priora import clock
from priora.config.settings import load_settings
from priora.data.interactions import Interaction
from priora.store import key_values, leases
from priora.store.interactions import log
from priora.store.interactions.positions import latest
from priora.store.models import registry, runs
from priora_trainer.jobs import training_run
from priora_trainer.jobs.scheduler import Scheduler
from tests.core.tiny_model import tiny_artifact

HOUR = clock.DAY // 24
START = 40_000 * clock.DAY  # a midnight that is still to come


class InstantScheduler(Scheduler):
    def _child(self, *arguments):
        _, _, name, _, run_id = arguments
        with leases.hold(self.store, leases.TRAINER) as lease:
            run = runs.start(self.store, lease, name, int(run_id))
            registry.publish(self.store, lease, run, tiny_artifact(latest(self.store)), True, [])
        return 0


def scheduler(store, **schedule):
    return InstantScheduler(load_settings(schedule=schedule), store, [])


def post(store, count=1):
    log.append(store, [[Interaction("u", "a")] * count])


def history(store):
    return [(run.trigger, run.status) for run in reversed(runs.recent(store))]


def test_it_trains_when_due_and_skips_when_nothing_has_changed(store):
    hourly = scheduler(store)
    hourly.tick(START)
    post(store)
    hourly.tick(START + HOUR - 1)
    assert history(store) == []
    hourly.tick(START + HOUR)
    hourly.tick(START + 2 * HOUR)
    assert history(store) == [("schedule", "published")]


def test_after_a_release_the_next_run_goes_live_though_nothing_is_new(store):
    hourly = scheduler(store)
    for hours in (0, 1):
        post(store)
        hourly.tick(START + hours * HOUR)
        registry.roll_back(store, "default", 1)
    hourly.tick(START + 2 * HOUR)
    registry.release(store, "default")
    for hours in (3, 4):
        hourly.tick(START + hours * HOUR)
    assert [status for _, status in history(store)] == ["published", "held", "published"]


def test_tuned_settings_count_as_a_change(store):
    post(store)
    hourly = scheduler(store)
    hourly.tick(START)
    registry.save_training_settings(store, "default", "bpr", {"factors": 8})
    for hours in (1, 2):
        hourly.tick(START + hours * HOUR)
    assert len(history(store)) == 2


def test_a_restart_waits_for_its_time_and_downtime_is_caught_up_once(store):
    post(store)
    scheduler(store).tick(START)
    post(store)
    scheduler(store).tick(START + 1)
    assert len(history(store)) == 1
    late = scheduler(store)
    for tick in range(3):
        post(store)
        late.tick(START + 9 * HOUR + tick)
    assert len(history(store)) == 2
    assert key_values.get(store, key_values.SCHEDULER)["next_run_at"] == START + 10 * HOUR


def test_enough_new_interactions_trigger_a_run(store):
    counting = scheduler(store, after_interactions=5)
    counting.tick(START)
    post(store, 4)
    counting.tick(START)
    assert history(store) == []
    post(store)
    counting.tick(START)
    counting.tick(START)
    assert history(store) == [("interactions", "published")]


def test_a_requested_run_waits_for_the_trainer_that_holds_the_lease(store):
    waiting = scheduler(store)
    runs.request(store, "default", "request")
    with leases.hold(store, leases.TRAINER):
        waiting.tick(START)
    assert history(store) == [("request", "queued")]
    waiting.tick(START)
    assert history(store) == [("request", "published")]


def test_every_configured_model_is_trained(store):
    Path("priora.toml").write_text("[models.clicks]\n[models.stars]")
    post(store)
    scheduler(store).tick(START)
    assert sorted(registry.live_directories(store)) == ["clicks", "stars"]


@pytest.mark.parametrize(
    ("program", "cause"),
    [("import os; os.kill(os.getpid(), 9)", "ran out of memory"), ("raise SystemExit(3)", "status 3")],
)
def test_a_dead_child_is_recorded_and_not_retried_at_once(store, program, cause):
    post(store)
    dying = Scheduler(
        load_settings(schedule={"after_interactions": 1}), store, [sys.executable, "-c", program]
    )
    dying.tick(START)
    dying.tick(START)
    [run] = runs.recent(store)
    assert run.status == "failed"
    assert cause in run.cause


@pytest.mark.parametrize(("cron", "minutes"), [("30 1 * * *", 75), ("*/20 1 * * *", 65), ("0 * * * *", 45)])
def test_a_start_in_the_repeated_hour_of_a_clock_change_trains_once(store, cron, minutes):
    now = clock.to_microseconds(
        datetime(2095, 11, 6, 5) + timedelta(minutes=minutes)
    )  # from 01:00 in New York
    started = scheduler(store, cron=cron, timezone="America/New_York")
    for second in range(3):
        post(store)
        started.tick(now + second * clock.SECOND)
    assert len(history(store)) == 1
    assert now < started.next_run_at <= now + 25 * HOUR


def test_a_live_version_whose_files_are_gone_is_trained_again(store):
    post(store)
    hourly = scheduler(store)
    hourly.tick(START)
    store.files.remove(registry.get_version(store, "default").directory)
    for hours in (1, 2):
        hourly.tick(START + hours * HOUR)
    assert len(history(store)) == 2


@pytest.mark.parametrize(("toml", "count"), [("", 1), ("[events]\nview = { weight = 2 }", 2)])
def test_settings_that_changed_after_a_run_by_hand_count_as_a_change(store, toml, count):
    post(store)
    training_run.run(load_settings(), store, training_run.Request(algorithm="popularity", evaluate=False))
    Path("priora.toml").write_text(toml)
    scheduler(store).tick(START)
    assert len(history(store)) == count
