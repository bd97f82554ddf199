"""What a ranker loses when a cluster counts its neighbours by partition, on public logs.

    python -m benchmarks.partitioned_counts --data FOLDER

One model and one network are trained locally, on the past of a data set's training part. Its future is then
replayed with the neighbours and SLIM's weights as a local run counts them, and as so many partitions do.
"""

import argparse
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.datasets import LOADERS
from benchmarks.harness import print_table
from benchmarks.local_cluster import local_cluster
from priora.config.settings import load_settings
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Snapshot
from priora.recommend.state.serving_model import ServingModel
from priora.scoring.ranker import Ranker
from priora_migrations import open_store
from priora_trainer.algorithms import find
from priora_trainer.evaluation.measure import Lift, Measure
from priora_trainer.evaluation.replayed_lists import NEXT, replay_lists
from priora_trainer.execution import partition_files
from priora_trainer.jobs.log_access import LocalAccess, log_access
from priora_trainer.ranker.moments import learning_replay
from priora_trainer.training.pipeline import train
from priora_trainer.training.second_stage import SecondStage
from priora_trainer.training.spec import TrainingSpec

_MOMENTS = 6_000


def compare(snapshot: Snapshot, access: LocalAccess, counts: list[int]) -> Iterator[dict[str, float]]:
    spec = TrainingSpec(find("bpr"), FeedbackRules(), ranker="on")
    replay = learning_replay(snapshot, spec.rules)
    assert replay
    local = train(past := replay.past(), spec).artifact(past)
    assert local.ranker
    moments = np.sort(np.random.default_rng(0).permutation(len(replay.moments.known))[:_MOMENTS])

    def ndcg(ranker: Ranker | None) -> Measure:
        model = ServingModel(replace(local, ranker=ranker), spec.rules)
        return replay_lists(model, replay, moments, lambda *_: None, baselines=False).metrics(NEXT)["ndcg"]

    exact, own = ndcg(local.ranker), local.ranker
    stage = SecondStage(own.network, own.event_types, own.calibration, own.shortlist)
    for count in counts:
        with patch.object(partition_files, "_MAX_EVENTS", len(past.events) // count + 1):
            merged = ndcg(stage.finished(access.distribute(past), spec.rules, local.model, None))
        lift = Lift.of(merged, exact)
        figures = {"local NDCG": exact.value, "change, %": 100 * lift.share, "its error": 100 * lift.error}
        yield {"partitions": count, **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--sets", nargs="+", choices=LOADERS, default=["ml-1m", "online-retail", "gowalla"])
    parser.add_argument("--partitions", type=int, nargs="+", default=[4, 16])
    options = parser.parse_args()
    with (
        TemporaryDirectory() as home,
        closing(open_store(settings := load_settings(home=Path(home)))) as store,
        local_cluster(workers=1) as cluster,
        log_access(settings, store, cluster.address) as access,
    ):
        for name in options.sets:
            print_table(name, [*compare(LOADERS[name](options.data).train, access, options.partitions)])


if __name__ == "__main__":
    main()
