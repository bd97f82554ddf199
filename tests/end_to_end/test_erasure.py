from priora.data.interactions import Interaction
from priora.store import tables
from priora.store.interactions import log
from tests.end_to_end.traffic import fill, recommend
from tests.processes import wait_for

ERASED = "someone@example.com"
TRAIN = ("train", "--algorithm", "svd", "--no-evaluate")


def test_an_erased_user_leaves_every_answer_at_once_and_the_files_with_the_last_older_version(
    each_deployment,
):
    store = each_deployment.open_store()

    def in_model_files():
        return any(ERASED.encode() in file.read_bytes() for file in store.files.root.glob("*/*"))

    def in_database():
        with store.read() as connection:
            return ERASED in repr(
                [connection.execute(table.select()).all() for table in tables.metadata.sorted_tables]
            )

    def in_answers():
        audience = server.get("/v1/audience", params={"item_id": "i99", "k": 1000}).json()["users"]
        return recommend(server, ERASED)["source"] != "popular" or ERASED in [
            user["user_id"] for user in audience
        ]

    fill(store)
    log.append(store, [[Interaction(ERASED, f"i{item}") for item in (1, 3, 5)]])
    each_deployment.run(*TRAIN)
    server = each_deployment.serve()
    assert in_answers()

    server.delete("/v1/users", params={"user_id": ERASED}).raise_for_status()
    assert not in_answers()
    exported = each_deployment.run("export-factors", "-", "--users").stdout
    assert "u59," in exported and ERASED not in exported
    each_deployment.run(*TRAIN)
    wait_for(lambda: recommend(server)["model_version"] == 2)
    each_deployment.run("models", "rollback")
    wait_for(lambda: recommend(server)["model_version"] == 1)
    assert not in_answers()
    assert in_model_files()

    each_deployment.run("models", "promote")
    each_deployment.run("models", "prune", "--keep", 1)
    assert not in_model_files()
    assert not in_database()
