from datetime import datetime
from pathlib import Path

import pytest

from priora import clock
from priora.config.sections import Schedule
from priora.config.settings import load_settings
from priora.errors import InvalidInput, PrioraError
from priora.processors import available_threads
from priora_migrations import open_store


def test_flags_override_variables_which_override_the_file(monkeypatch):
    Path("priora.toml").write_text(
        '\ufeffthreads = 1\nport = 1\nworkers = 3\n[schedule]\ntimezone = "Asia/Tokyo"'
    )
    monkeypatch.setenv("PRIORA_THREADS", "2")
    monkeypatch.setenv("PRIORA_PORT", "2")
    monkeypatch.setenv("PRIORA_SCHEDULE__AFTER_INTERACTIONS", "7")
    settings = load_settings(threads=3, port=None, schedule={"cron": "0 3 * * *"})
    assert (settings.threads, settings.port, settings.workers) == (3, 2, 3)
    assert settings.schedule == Schedule(cron="0 3 * * *", timezone="Asia/Tokyo", after_interactions=7)


@pytest.mark.parametrize(
    ("toml", "named"),
    [
        ("thread = 2", "thread"),
        ("[events.view]\nwieght = 2", "events.view.wieght"),
        ("[events.view]\nweight = nan", "events.view.weight"),
        ('[models."../up"]', "models"),
        ('[schedule]\ncron = "often"', "schedule.cron"),
        ('[schedule]\ncron = "0 0 31 2 *"', "schedule.cron"),
        ('[schedule]\ntimezone = "Mars/Olympus"', "schedule.timezone"),
        ("threads = ", "line 1"),
    ],
)
def test_a_bad_setting_is_named(toml, named):
    Path("priora.toml").write_text(toml + "\n")
    with pytest.raises(InvalidInput, match=named):
        load_settings()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:p@hunter2@127.0.0.1/d",
        "hunter2",
        "mysql://u:hunter2@127.0.0.1/d",
        "postgresql://u:hunter2@/d?host=/none",
    ],
)
def test_an_unusable_database_url_does_not_show_its_password(url):
    with pytest.raises(PrioraError) as raised:
        open_store(load_settings(database_url=url))
    assert "hunter2" not in str(raised.value)


def test_a_schedule_fires_once_when_the_clocks_go_back():
    schedule = Schedule(cron="30 2 * * *", timezone="Europe/Berlin")
    first = schedule.next_after(clock.to_microseconds(datetime(2025, 10, 25, 12)))
    assert clock.to_datetime(first).isoformat() == "2025-10-26T00:30:00+00:00"
    assert clock.to_datetime(schedule.next_after(first)).isoformat() == "2025-10-27T01:30:00+00:00"


def test_a_cpu_quota_caps_the_threads():
    Path("cpu.max").write_text("50000 100000\n")
    assert available_threads(Path()) == 1
    Path("cpu.max").write_text("max 100000\n")
    assert available_threads(Path()) == available_threads(Path("absent"))
