"""Training on real Dask worker processes."""

import socket

import numpy as np
import pytest

from priora.data.feedback import FeedbackRules
from priora.errors import InvalidInput, TrainingFailed
from priora_trainer.algorithms import find
from priora_trainer.dataset import Dataset
from priora_trainer.execution import blocks, cluster
from priora_trainer.training.fitting import fit
from tests.trainer.synthetic import all_scores, planted

pytest.importorskip("distributed")
from benchmarks.local_cluster import FINDS_OWN_ADDRESS, local_cluster


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_MIN_WORK", 1500)


def scores(name, on_epoch=None):
    target = find(name).target
    dataset = Dataset.of(planted(target), FeedbackRules(), target)
    return all_scores(fit(name, dataset, {"epochs": 5, "factors": 8}, threads=1, on_epoch=on_epoch).model)


def test_a_cluster_gives_the_local_model_even_if_a_worker_is_killed(monkeypatch):
    local = {name: scores(name) for name in cluster.ALGORITHMS}
    with local_cluster(workers=2) as (address, workers):

        def kill(worker):
            return lambda point, _: point["epoch"] == 2 and worker.kill()

        for name in cluster.ALGORITHMS:
            with cluster.connect(address, name):
                np.testing.assert_array_equal(scores(name), local[name])
        with cluster.connect(address, "bpmf"):
            np.testing.assert_array_equal(scores("bpmf", kill(workers[0])), local["bpmf"])
            monkeypatch.setattr(cluster, "_SECONDS_FOR_A_WORKER", 1)
            with pytest.raises(TrainingFailed, match="has no worker"):
                scores("bpmf", kill(workers[1]))


def test_an_algorithm_that_cannot_use_a_cluster_is_refused():
    with pytest.raises(InvalidInput, match="a cluster runs bpmf, pmf, wmf"), cluster.connect("", "bpr"):
        pass


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    monkeypatch.setattr(FINDS_OWN_ADDRESS, lambda *_, **__: "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InvalidInput, match=f"scheduler at {address}"), cluster.connect(address, "wmf"):
            pass
