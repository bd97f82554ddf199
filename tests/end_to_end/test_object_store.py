from tests.end_to_end.local_s3 import local_s3
from tests.end_to_end.traffic import fill, recommend
from tests.processes import Deployment, wait_for

TRAIN = ("train", "--algorithm", "popularity", "--no-evaluate")


def test_a_replica_follows_the_trainer_through_an_s3_that_denies_and_hangs(tmp_path):
    with local_s3() as s3:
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

            def copies():
                return [copy.name for copy in (replica.home / "model-cache").glob("default-*")]

            s3.denied_methods = {"DELETE"}
            assert "Old versions were not deleted" in trainer.run(*TRAIN).stderr
            wait_for(lambda: recommend(server)["model_version"] == 2)
            assert "Access Denied" in server.get("/v1/overview").json()["problems"][0]["message"]
            assert "priora_undeleted_versions 1" in server.get("/metrics").text
            assert server.post("/v1/models/prune", json={}).status_code == 503
            assert s3.listing().count("manifest.json") == 2

            s3.denied_methods = set()
            assert server.post("/v1/models/prune", json={}).is_success
            assert "Access Denied" not in server.get("/v1/overview").text
            wait_for(lambda: len(copies()) == 1)
            assert (
                s3.listing().count("manifest.json") == s3.listing().count(f"{copies()[0]}/manifest.json") == 1
            )
            assert "s3://bucket/priora can be listed" in replica.run("doctor").stdout

            s3.answering.clear()
            trainer.environment["PRIORA_OBJECT_STORE_TIMEOUT"] = "1"
            failed = trainer.run(*TRAIN, check=False)
            assert "cannot upload" in failed.stderr and "gave no answer" in failed.stderr
            assert recommend(server)["model_version"] == 2
