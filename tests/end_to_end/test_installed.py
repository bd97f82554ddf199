import csv
import gzip

from tests.conftest import setting_or_skip
from tests.end_to_end.traffic import recommend


def test_the_installed_wheel_imports_trains_and_serves_movielens(each_deployment, data_folder):
    each_deployment.priora = [
        setting_or_skip("PRIORA_TEST_INSTALLED", "the `priora` command of an installed wheel")
    ]
    ratings = data_folder / "ml-1m" / "train.csv.gz"
    each_deployment.run("import", ratings)
    each_deployment.run("train", "--set", "epochs=30", "--no-evaluate")
    server = each_deployment.serve()

    with gzip.open(ratings, "rt") as file:
        rated = {item_id for user_id, item_id, _ in csv.reader(file) if user_id == "1"}
    answer = recommend(server, "1")
    assert (answer["source"], len({item["item_id"] for item in answer["items"]} - rated)) == ("model", 10)
    assert answer["items"] != recommend(server, "2")["items"]

    with gzip.open(ratings.with_name("test.csv.gz"), "rt") as file:
        held_out = [row for row in csv.DictReader(file) if int(row["user_id"]) <= 30]
    errors = []
    for row in held_out:
        asked = {"user_id": row["user_id"], "item_ids": [row["item_id"]]}
        errors.append(
            server.post("/v1/predictions", json=asked).json()["predictions"][0]["score"]
            - float(row["rating"])
        )
    assert (sum(error**2 for error in errors) / len(errors)) ** 0.5 < 0.95  # the mean rating scores 1.1
    assert [server.get(page).status_code for page in ("/", "/docs")] == [200, 200]
