"""Whether the promotion gate passes ordinary retrains and keeps damaged ones out, through whole runs."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import damage
from benchmarks.datasets import LOADERS
from benchmarks.harness import parser, print_table
from priora.clock import SECOND
from priora.config.settings import Settings, load_settings
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Interaction
from priora.errors import TrainingFailed
from priora.store.interactions import log
from priora.store.models import registry
from priora_migrations import open_store
from priora_trainer.evaluation.scorecard import HEADLINE, headline
from priora_trainer.evaluation.split import Split
from priora_trainer.jobs import training_run

_LOGS = ("ml-100k", "deskdrop", "yoochoose", "retail")
_BAD_LOSS = {"ranking": 0.10, "rating": 0.02}


def settings_in(home: Path, threads: int) -> Settings:
    return load_settings(home=home, threads=threads, events={"impression": {"weight": 0}})


def read_log(data: Path, name: str) -> list[Interaction]:
    """A log in the order of its times. That of MovieLens has its ratings."""
    if name == "ml-100k":
        rows = pd.read_csv(
            data / name / "u.data", sep="\t", names=["user_id", "item_id", "rating", "timestamp"]
        )
    else:
        rows = pd.read_csv(data / "replay" / f"{name}.csv.gz").assign(rating=None)
    ordered = rows.sort_values("timestamp", kind="stable").itertuples()
    return [
        Interaction(str(r.user_id), str(r.item_id), None, r.rating, int(r.timestamp * SECOND))
        for r in ordered
    ]


def healthy(data: Path, name: str, home: Path, retrains: int, threads: int) -> dict[str, object]:
    """Train on half of a log with no settings, and again as each part of the rest arrives."""
    rows, settings, versions = read_log(data, name), settings_in(home, threads), []
    ends = np.linspace(len(rows) // 2, len(rows), retrains + 1, dtype=int).tolist()
    with closing(open_store(settings)) as store:
        for start, stop in zip([0, *ends], ends, strict=False):
            log.append(store, [rows[start:stop]])
            versions.append(version := training_run.run(settings, store, training_run.Request()))
            if not version.passed:
                print(f"{name} at {stop:,} rows:", *version.reasons, flush=True)
    refused = sum(not version.passed for version in versions)
    return {"log": name, "algorithm": versions[-1].algorithm, "retrains": retrains, "refused": refused}


def damaged(data: Path, algorithm: str, folder: Path, threads: int) -> Iterator[dict[str, object]]:
    """What each kind of damage does to a deployment on MovieLens 100K, as seen on data that it never had."""
    snapshot = LOADERS["ml-100k"](data).train
    is_test, target = (
        np.random.default_rng(0).random(len(snapshot.events)) < 0.1,
        "rating" if algorithm == "bpmf" else "ranking",
    )
    held_out, events = (
        Split(snapshot, FeedbackRules(), target, is_test).known(),
        snapshot.events.take(~is_test),
    )
    columns = (
        column.tolist() for column in (events.user_index, events.item_index, events.rating, events.timestamp)
    )
    rows = [
        Interaction(snapshot.users[u], snapshot.items[i], None, r, t)
        for u, i, r, t in zip(*columns, strict=True)
    ]

    def run(home: Path, prepare: damage.Damage) -> tuple[str, float, float | None]:
        """The outcome of a run, the figure of what is then live, and that of the run's own version."""
        settings = settings_in(home, threads)
        with closing(open_store(settings)) as store:
            prepare(store, rows, Random(0))
            try:
                version = training_run.run(settings, store, training_run.Request(algorithm=algorithm))
            except TrainingFailed:
                version = None
            live, own = (
                each and headline(store.files.load(each.directory).model, held_out).value
                for each in (registry.get_version(store, "default"), version)
            )
        return "failed" if version is None else "published" if version.passed else "refused", live, own

    _, sound, _ = run(folder / "sound", lambda store, *_: log.append(store, [rows]))
    print(f"{algorithm} on the sound data: {HEADLINE[target]} {sound:.4f}", flush=True)
    for name, kind in {**damage.OF_ANY_LOG, **(damage.OF_RATINGS if target == "rating" else {})}.items():
        outcome, live, own = run(shutil.copytree(folder / "sound", folder / name), kind)
        loss = live / sound - 1 if target == "rating" else 1 - live / sound
        yield {
            "damage": name,
            "outcome": outcome,
            "its figure": own,
            "bad model live": loss > _BAD_LOSS[target],
        }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--logs", nargs="*", choices=_LOGS, default=_LOGS[:2], help="for healthy retrains")
    arguments.add_argument("--retrains", type=int, default=50)
    arguments.add_argument(
        "--algorithms", nargs="*", choices=["bpmf", "bpr"], default=["bpmf", "bpr"], help="to damage"
    )
    options = arguments.parse_args()
    with TemporaryDirectory() as name:
        folder, data, threads = Path(name), options.data, options.threads
        for algorithm in options.algorithms:
            print_table(f"Damaged data, {algorithm}", damaged(data, algorithm, folder / algorithm, threads))
        if options.logs:
            rows = (healthy(data, each, folder / each, options.retrains, threads) for each in options.logs)
            print_table("Healthy retrains", rows)


if __name__ == "__main__":
    main()
