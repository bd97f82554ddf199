"""A small deployment with every kind of stored data, and the answers that it gives."""

import json
import random
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.processes import Deployment

MODELS = "default", "stars", "wmf", "popular"
_CONFIG = """
half_life_days = 3650
events = { view = { weight = 0.5, repeatable = true }, no = { dislike = true } }
models.default = { algorithm = "bpr", settings = { factors = 4 } }
models.stars = { algorithm = "bpmf", settings = { factors = 2, draws = 4 } }
models.wmf = { algorithm = "wmf", settings = { factors = 4 }, min_rating = 2 }
models.popular = { algorithm = "popularity" }
schedule = { cron = "30 3 * * *", timezone = "Asia/Tokyo" }
"""


def answers(server, key):
    """What a deployment holds, and what it makes of it: for a trained, a changed and a new user."""

    def get(path, **parameters):
        return server.get(path, params=parameters, headers={"X-API-Key": key}).raise_for_status().json()

    found = {
        f"{model} {user}": get("/v1/recommendations", model=model, user_id=user, k=5)["items"]
        for model in MODELS
        for user in ("u1", "u2", "newcomer")
    }
    found |= {
        model: get("/v1/preference", model=model, user_id="u1", item_a="i1", item_b="i2") for model in MODELS
    }
    found["interactions"] = get("/v1/interactions", limit=1000)["interactions"]
    found["item"], found["user"] = get("/v1/items", item_id="i3"), get("/v1/users", user_id="u3")
    found["runs"] = [[run["model"], run["status"]] for run in get("/v1/training-runs")["runs"]]
    return found


def _fill(deployment):
    chance, file = random.Random(0), deployment.home.with_name("log.csv")
    events = ["view", "buy", "buy", "no"]
    rows = [
        f"u{user},i{item},{chance.choice(events)},{2 + 2 * (user % 2 == item % 2)},{time}"
        for user in range(40)
        for time, item in enumerate(chance.sample(range(30), 15), 1_750_000_000)
    ]
    file.write_text("\n".join(["user_id,item_id,event,rating,timestamp", *rows]))
    deployment.run("import", file)
    server = deployment.serve()
    for kind, count in ("item", 32), ("user", 40):
        entries = [{f"{kind}_id": f"{kind[0]}{n}", "tags": [f"tag-{n % 2}"]} for n in range(count)]
        server.put(f"/v1/{kind}s", json=entries).raise_for_status()
    for model in MODELS:
        deployment.run("train", "--model", model)
    later = [{"user_id": user, "item_id": "i4", "rating": 5, "event_id": user} for user in ("u2", "newcomer")]
    server.post("/v1/interactions", json=later).raise_for_status()
    server.put("/v1/items", json={"item_id": "i3", "title": "求人", "hidden": True}).raise_for_status()
    server.delete("/v1/users", params={"user_id": "u5"}).raise_for_status()
    server.process.stop()


def record(folder):
    """Write `deployment.zip`, which holds the home directory and the answers, and `backup.zip`."""
    with TemporaryDirectory() as scratch:
        with Deployment(Path(scratch, "home")) as deployment:
            deployment.configure(_CONFIG)
            _fill(deployment)
            key = deployment.run("keys", "create", "fixture", "--scope", "read").stdout.strip()
            expected = {"key": key, "answers": answers(deployment.serve(), key)}
            deployment.run("backup", folder / "backup.zip")
        (deployment.home / "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(folder / "deployment", "zip", deployment.home)
