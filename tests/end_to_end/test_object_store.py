import fcntl
import sys

import httpx
import pytest

from tests.end_to_end.traffic import fill, recommend
from tests.processes import Deployment, Process, free_port, wait_for

TRAIN = ("train", "--algorithm", "popularity", "--no-evaluate")


@pytest.fixture
def s3(tmp_path):
    """A local S3 server with one bucket. Its process has the `url`."""
    port = free_port()
    server = Process(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], tmp_path / "s3.log"
    )
    server.url = f"http://127.0.0.1:{port}"
    try:
        wait_for(lambda: httpx.put(f"{server.url}/bucket", trust_env=False).is_success)
        yield server
    finally:
        server.stop()


def test_a_replica_with_a_disk_of_its_own_follows_the_trainer_through_s3(s3, tmp_path):
    shared = {
        "PRIORA_DATABASE_URL": f"sqlite:///{tmp_path / 'shared.db'}",
        "PRIORA_MODELS_URL": "s3://bucket/priora",
        "PRIORA_KEEP_VERSIONS": "1",
        "AWS_ENDPOINT_URL": s3.url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_MAX_ATTEMPTS": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with (
        Deployment(tmp_path / "trainer", **shared) as trainer,
        Deployment(tmp_path / "replica", **shared) as replica,
    ):
        fill(trainer.open_store())
        trainer.run(*TRAIN)
        server = replica.serve()
        assert recommend(server)["model_version"] == 1
        # The replica drops pruned copies when it fetches, so it must not fetch before the trainer has pruned.
        with (replica.home / "model-cache/.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            trainer.run(*TRAIN)
        wait_for(lambda: recommend(server)["model_version"] == 2)
        [copy] = (replica.home / "model-cache").glob("default-*")
        listing = httpx.get(f"{s3.url}/bucket", trust_env=False).text
        assert listing.count("manifest.json") == listing.count(f"{copy.name}/manifest.json") == 1

        s3.stop()
        failed = trainer.run(*TRAIN, check=False)
        assert "cannot upload" in failed.stderr
        assert recommend(server)["model_version"] == 2
