"""Training on real Dask worker processes, against local runs."""

import socket
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import sparse

from priora.config.settings import load_settings
from priora.data import paging
from priora.data.feedback import FeedbackRules
from priora.data.interactions import Interaction
from priora.errors import InvalidInput, TrainingFailed
from priora.scoring.embeddings import Embeddings
from priora.scoring.kernels.pairs import TOGETHER
from priora.store.interactions import log
from priora_cli import diagnosis
from priora_migrations import open_store
from priora_trainer import blocks
from priora_trainer.algorithms import find
from priora_trainer.dataset import Dataset, Matrix
from priora_trainer.evaluation.baseline import baseline
from priora_trainer.execution import cluster, file_transfer, partition_files, partitions
from priora_trainer.execution.partitions import Distributed, concatenated
from priora_trainer.execution.threads import start_workers
from priora_trainer.gibbs import sampling
from priora_trainer.jobs import training_run
from priora_trainer.jobs.log_access import log_access
from priora_trainer.kernels.sampling import ITEM, NEGATIVES, USER
from priora_trainer.ranker import item_tables
from priora_trainer.ranker.counting import CountedLog
from priora_trainer.ranker.network import default_network
from priora_trainer.sgd.partition import BlockPartition, Rows
from priora_trainer.training import data_check
from priora_trainer.training.fitting import fit
from priora_trainer.training.spec import TrainingSpec
from tests import journeys
from tests.trainer.synthetic import all_scores, planted, snapshot_of, store_events, tagged

pytest.importorskip("distributed")
from benchmarks.local_cluster import FINDS_OWN_ADDRESS, local_cluster


@pytest.fixture(scope="module")
def address():
    with local_cluster(workers=2) as started:
        yield started.address


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(blocks, "_MIN_WORK", 1500)
    monkeypatch.setattr(partitions, "_BYTES_AT_ONCE", 5000)
    monkeypatch.setattr(file_transfer, "_BYTES_AT_ONCE", 20_000)
    monkeypatch.setattr(paging, "_NUMBERS_AT_ONCE", 700)
    monkeypatch.setattr(sampling, "_SWEEPS_BETWEEN_CHECKPOINTS", 2)


@pytest.fixture
def distribute(address, site):
    with log_access(site.settings, site.store, address) as access:
        yield access.distribute


def fitted(name, snapshot, **options):
    dataset = Dataset.of(snapshot, FeedbackRules(), find(name).target)
    return fit(name, dataset, {"epochs": 4, "factors": 8}, threads=1, **options).model


def scores(name, snapshot, **options):
    """Every score by the factors, and by each stored draw. A last row and column are a newcomer's."""
    model = fitted(name, snapshot, **options)
    users, items = (
        Embeddings.stack([side.embeddings, side.prior.base]) for side in (model.users, model.items)
    )
    draws = [] if users.draws is None else np.einsum("udf,idf->dui", users.draws, items.draws)
    return [users.factors @ items.factors.T, *draws]


@pytest.mark.parametrize("name", ["bpmf", "pmf", "wmf"])
def test_a_cluster_gives_the_local_model(name, distribute, monkeypatch):
    snapshot = tagged(planted(find(name).target, users=100, items=400))
    sparser = replace(snapshot, events=snapshot.events.take(slice(1500)), arrival=None)  # so items are missed
    for each, partitions_of_a_worker in (snapshot, 1), (sparser, 2):
        monkeypatch.setattr(partition_files, "_MAX_EVENTS", len(each.events) / 1.9 / partitions_of_a_worker)
        np.testing.assert_allclose(scores(name, distribute(each)), scores(name, each), atol=1e-3)


def test_a_sampler_resumes_on_a_cluster_as_it_does_locally(distribute):
    snapshot = planted("rating")
    start = fitted("bpmf", spread := distribute(snapshot))
    assert isinstance(start.users.embeddings.draws.base.base, np.memmap)
    np.testing.assert_allclose(*(scores("bpmf", each, start=start) for each in (spread, snapshot)), atol=1e-3)


@pytest.mark.parametrize("items", [30, 250, 900])
def test_an_epoch_of_sgd_visits_each_positive_once_as_the_items_go_round(items, address):
    rng = np.random.default_rng(0)
    cells, order = rng.random((900, items)) < 0.5, rng.permutation(items)

    def tally(users, passing, _, names, examples):
        """A user's row counts their positives by item, and takes a hundred off for each negative."""
        for column, value in (ITEM, 1), (NEGATIVES, -100):
            np.add.at(users, (examples[:, USER], names[examples[:, column]]), value)
        np.add.at(passing[:, 0], examples[:, ITEM], 1)
        return len(examples)

    with cluster.connect(address) as connected, start_workers(1) as workers:
        send = partial(Distributed, connected)
        parts = np.split(cells, [800, 800])  # one has no user
        matrix, names = send([*map(Matrix.of, parts)]), send([order] * 3)
        weights = send([np.ones(part.sum(), np.uint8) for part in parts])
        partition = BlockPartition(matrix, weights, items, 1, workers)
        users = Rows(send([np.zeros(part.shape, np.float32) for part in parts]), None)
        shares = partitions.each(lambda share: np.zeros((len(share), 1), np.float32), partition.shares)
        *tallies, examples = partition.run_epoch(tally, users, Rows(shares, names), names, rng)
        by_user, by_item = map(concatenated, tallies)
    np.testing.assert_array_equal(by_user.clip(0), cells)
    np.testing.assert_array_equal(by_item[:, 0], cells.sum(axis=0)[order])
    assert examples == cells.sum()


def test_the_rankers_counts_add_up_over_partitions(distribute, monkeypatch):
    monkeypatch.setattr(item_tables, "_MOST", 1_000)
    snapshot = journeys.snapshot_of(journeys.rows(3_000))
    model = baseline(Dataset.of(snapshot, journeys.RULES, "ranking"), "ranking")

    def counts(log):
        counted = CountedLog.of(log, journeys.RULES, model)
        with start_workers(1) as workers:
            ranker = counted.ranker(default_network(True), model, workers)
        near, slim, trends = ranker.neighbours, ranker.slim, counted.trends(["buy"])
        tables = [(column, near.items, near.indptr) for column in near.weights.T]
        tables.append((slim.weights, slim.items, slim.indptr))
        shape = 2 * [len(snapshot.items)]
        return (
            *(sparse.csr_matrix(each, shape).toarray() for each in tables),
            near.totals,
            trends["counts"][3],
        )

    (*ours, slim, totals, tallies), (*local, local_slim, local_totals, local_tallies) = map(
        counts, [distribute(snapshot), snapshot]
    )
    np.testing.assert_allclose(ours, local, atol=1e-3)
    np.testing.assert_allclose(totals, local_totals, rtol=1e-4)
    np.testing.assert_array_equal(tallies, local_tallies)
    assert np.corrcoef(slim.ravel(), local_slim.ravel())[0, 1] > 0.99  # descent takes them in another order


def test_the_strongest_neighbour_overall_is_kept_though_it_is_weak_in_each_partition(distribute, monkeypatch):
    for name in "_MOST", "_FEWEST":
        monkeypatch.setattr(item_tables, name, 1)
    # In each half of the users, eight have item 0 with the popular item 1, and five with a rare one.
    halves = ([[0, 1]] * 8 + [[0, first + n] for n in range(5)] + [[1]] * 1_000 for first in (2, 7))
    baskets = [basket for half in halves for basket in half]
    snapshot = snapshot_of(np.arange(len(baskets)).repeat([*map(len, baskets)]), np.concatenate(baskets))
    model = baseline(Dataset.of(snapshot, FeedbackRules(), "ranking"), "ranking")
    for each in snapshot, distribute(snapshot):
        with start_workers(1) as workers:
            ranker = CountedLog.of(each, FeedbackRules(), model).ranker(
                default_network(False), model, workers
            )
        assert (ranker.neighbours.items[0], ranker.neighbours.weights[0, TOGETHER]) == (1, 16)


def test_the_data_check_and_the_baseline_are_those_of_a_local_run(distribute):
    events = planted("rating", items=400).events
    users, items = np.append(events.user_index, [240] * 400), np.append(events.item_index, np.arange(400))
    is_kept = (np.arange(len(users)) % 4 == 0) | (users == 240)
    ratings = np.concatenate([[999], events.rating[1:], [3] * 400])
    snapshot = snapshot_of(users[is_kept], items[is_kept], ratings[is_kept])

    def findings(log):
        rules = TrainingSpec.for_data(log.events, FeedbackRules()).rules
        return data_check.check(log, rules, None), all_scores(
            baseline(Dataset.of(log, rules, "rating"), "rating")
        )

    (anomalies, biases), (local_anomalies, local_biases) = map(findings, [distribute(snapshot), snapshot])
    assert anomalies == local_anomalies and len(anomalies) == 2
    np.testing.assert_allclose(biases, local_biases, atol=1e-4)


def test_whole_runs_give_the_local_history_and_quality_and_leave_no_files(address, site):
    store, rows = site.store, journeys.rows()
    settings = load_settings(home=site.settings.home, events=journeys.EVENTS)
    log.append(store, [rows[:4_000]])

    def compare():
        versions = [
            training_run.run(
                settings, store, training_run.Request(name, "bpr", {"factors": 8, "epochs": 5}, cluster=at)
            )
            for name, at in [("local", None), ("spread", address)]
        ]
        local, spread = (store.files.load(version.directory).history for version in versions)
        for history, other in (spread, local), (spread.as_sent(), local.as_sent()):
            np.testing.assert_equal(vars(history.events), vars(other.events))
            assert (list(history.users), list(history.items)) == (list(other.users), list(other.items))
        local, spread = (version.metrics for version in versions)
        assert spread["evaluation"]["held_out"] == local["evaluation"]["held_out"]
        assert spread["evaluation"]["baseline"]["ndcg"] == pytest.approx(
            local["evaluation"]["baseline"]["ndcg"]
        )
        ndcgs = [each["ranker"]["lists"]["next"]["ndcg"]["value"] for each in (spread, local)]
        assert ndcgs[0] == pytest.approx(ndcgs[1], rel=0.05) and versions[1].promoted_at
        assert {name.split("-")[0] for name in store.files.directories()} == {"local", "spread"}

    compare()
    log.append(store, [[*rows[4_000:], Interaction("u1", "other name", "buy", None, journeys.END, weight=2)]])
    site.put("items", [{"item_id": "g1-1", "aliases": ["other name"]}])
    site.call("DELETE", "users", user_id="u7")
    compare()


def test_a_lost_worker_changes_nothing_even_with_no_access_to_the_model_store(tmp_path, monkeypatch):
    settings = load_settings(home=tmp_path / "home", models_url="memory://models")  # in this process alone
    with closing(open_store(settings)) as store, local_cluster(3) as started:
        snapshots, said = {"bpr": planted(items=400), "bpmf": planted("rating")}, []

        def kill(worker):
            return lambda point, _: point["epoch"] == 3 and worker.kill()

        with log_access(settings, store, started.address, said.append) as access:
            for (name, snapshot), worker in zip(snapshots.items(), started.workers, strict=False):
                spread = access.distribute(snapshot)
                expected = scores(name, spread)
                np.testing.assert_allclose(scores(name, spread, on_epoch=kill(worker)), expected, atol=1e-4)
            assert said[1].startswith("Lost the worker at tcp://") and "Training on 2 workers" in said[1]
            monkeypatch.setattr(cluster, "_SECONDS_FOR_A_WORKER", 1)
            with pytest.raises(TrainingFailed, match="has no worker"):
                scores("bpmf", spread, on_epoch=kill(started.workers[2]))


def test_a_worker_reads_the_model_store_at_the_url_that_it_is_given(tmp_path, monkeypatch):
    url = (tmp_path / "bucket").as_uri()
    monkeypatch.setattr(file_transfer.os, "pread", lambda *_: b"")  # the trainer serves nothing
    with (
        closing(open_store(settings := load_settings(home=tmp_path / "home", models_url=url))) as store,
        local_cluster(workers=1, threads=2, environment={"PRIORA_MODELS_URL": url}) as started,
    ):
        store_events(store, planted())
        request = training_run.Request(algorithm="popularity", evaluate=False, cluster=started.address)
        version = training_run.run(settings, store, request)
        assert version.metrics["data"]["interactions"] == len(planted().events)
        assert store.files.directories() == {version.directory}


def test_an_algorithm_that_cannot_use_a_cluster_is_refused(site):
    with pytest.raises(InvalidInput, match="svd trains on one machine only"):
        training_run.run(site.settings, site.store, training_run.Request(algorithm="svd", cluster="anywhere"))


@pytest.mark.parametrize("is_open", [False, True])
def test_a_scheduler_that_does_not_answer_is_named(monkeypatch, is_open):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    monkeypatch.setattr(FINDS_OWN_ADDRESS, lambda *_, **__: "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if is_open:
            deaf.listen()
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InvalidInput, match=f"scheduler at {address}"), cluster.connect(address):
            pass


@pytest.mark.parametrize("address", ["127.0.0.1", "tcp://127.0.0.1:abc", "http://127.0.0.1:1"])
def test_a_malformed_address_is_shown_the_form(address):
    with pytest.raises(InvalidInput, match="tcp://HOST:8786"):
        cluster.count_workers(address)


def test_a_lost_scheduler_fails_the_run_in_one_line(monkeypatch, site, capfd):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 2)
    store_events(site.store, planted())
    with local_cluster(workers=1) as started:
        settings, said = load_settings(home=site.settings.home, cluster=started.address), []

        def kill(sentence):
            said.append(sentence)
            started.scheduler.kill()

        request = training_run.Request(algorithm="popularity", evaluate=False)
        with pytest.raises(TrainingFailed, match=f"^the Dask scheduler at {started.address} was lost$"):
            training_run.run(settings, site.store, request, on_workers=kill)
    assert said == [f"Training on 1 worker of the Dask cluster at {started.address}."]
    assert not site.store.files.directories() and "Traceback" not in capfd.readouterr().err
    assert training_run.run(settings, site.store, replace(request, cluster="")).promoted_at


def test_the_doctor_checks_the_cluster(address, site, monkeypatch):
    monkeypatch.setenv("PRIORA_HOME", str(site.settings.home))

    def finding(at):
        monkeypatch.setenv("PRIORA_CLUSTER", at)
        found = list(diagnosis.run())
        return next((result.status, result.finding) for result in found if result.check == "cluster")

    assert finding(address) == ("ok", f"Dask answers at {address}. Workers: 2.")
    assert finding("nonsense")[0] == "error"
