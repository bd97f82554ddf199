"""A generated job board. Each seeker has a planted field, level and liking for remote work."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from priora import clock
from priora.data.interactions import Interaction

ROLES = {
    "backend": ["Backend Engineer", "Python Developer", "Go Developer", "API Engineer"],
    "frontend": ["Frontend Engineer", "React Developer", "Web Developer", "UI Engineer"],
    "data": ["Data Scientist", "Data Engineer", "ML Engineer", "Analytics Engineer"],
    "design": ["Product Designer", "UX Researcher", "Brand Designer", "Illustrator"],
    "sales": ["Account Executive", "Sales Engineer", "Account Manager", "Partnerships Manager"],
    "healthcare": ["Nurse", "Physiotherapist", "Pharmacist", "Radiographer"],
}
LEVELS = ["junior", "mid-level", "senior"]
CITIES = ["Berlin", "Lisbon", "London", "Tokyo"]
SEEKERS = 1_000
DAYS = 60
TRENDING = "Junior ML Engineer, Lisbon"
"""A job that many in its field have opened in the last three hours."""
_TRENDING_VIEWS, _JOBS_IN_A_VISIT = 25, 5

CONFIG = """\
[events]
view = { weight = 1 }
save = { weight = 2 }
apply = { weight = 4 }
dismiss = { dislike = true }

[models.default]
algorithm = "bpr"
events = ["view", "save", "apply"]
ranker = "on"

[models.ratings]
algorithm = "bpmf"
settings = { factors = 12 }
ranker = "off"
"""


@dataclass(frozen=True)
class JobBoard:
    """The demo's items, users and interactions."""

    jobs: list[dict[str, Any]]
    seekers: list[dict[str, Any]]
    interactions: list[Interaction]


def generate(now: int) -> JobBoard:
    """The same board every time, with its interactions in the `DAYS` before `now`."""
    rng = np.random.default_rng(0)
    fields = list(ROLES)
    jobs: list[dict[str, Any]] = []
    traits = []
    for field, level, city in product(fields, LEVELS, ["remote", *CITIES]):
        for role in ROLES[field]:
            title = f"{level.capitalize()} {role}, {city.capitalize()}"
            tags = [field, level, city.lower()]
            jobs.append({"item_id": f"job-{len(jobs) + 1}", "title": title, "tags": tags})
            traits.append((fields.index(field), LEVELS.index(level), city == "remote"))
    job_field, job_level, job_remote = np.array(traits).T
    appeal = rng.normal(0, 0.5, len(jobs))

    seekers, interactions = [], []
    for number in range(SEEKERS):
        user_id = f"seeker-{number + 1}"
        own_field, own_level = number % len(fields), rng.integers(len(LEVELS))
        seekers.append({"user_id": user_id, "tags": [fields[own_field], LEVELS[own_level]]})
        liking = 3.5 * (job_field == own_field) - 1.2 * abs(job_level - own_level)
        liking += rng.normal(0, 1) * (job_remote - 0.2) + appeal
        # The Gumbel trick draws jobs without replacement, each in proportion to exp(liking).
        opened = np.argsort(-liking - rng.gumbel(size=len(jobs)))[: 5 + rng.geometric(1 / 12)]
        for count, job in enumerate(rng.permutation(opened)):
            if count % _JOBS_IN_A_VISIT == 0:
                time = now - int(rng.uniform(0.02, DAYS) * clock.DAY)
            time += int(rng.uniform(100, 300) * clock.SECOND)
            utility = liking[job] + rng.normal(0, 0.8)
            interactions += _visit(user_id, f"job-{job + 1}", time, utility, rng)
    trending = next(job["item_id"] for job in jobs if job["title"] == TRENDING)
    for number in rng.permutation(range(fields.index("data"), SEEKERS, len(fields)))[:_TRENDING_VIEWS]:
        time = now - int(rng.uniform(0.001, 0.125) * clock.DAY)
        interactions.append(Interaction(f"seeker-{number + 1}", trending, "view", None, time))
    return JobBoard(jobs, seekers, sorted(interactions, key=lambda row: row.timestamp or 0))


def _visit(user_id: str, item_id: str, time: int, utility: float, rng: Generator) -> list[Interaction]:
    """A view, often with a rating, and a reaction if the seeker liked or disliked the job enough."""
    rating = float(np.clip(round(2.2 + 0.65 * utility), 1, 5)) if rng.random() < 0.7 else None
    reaction = "apply" if utility > 4 else "save" if utility > 3.2 else "dismiss" if utility < -1 else None
    view = Interaction(user_id, item_id, "view", rating, time)
    if not reaction:
        return [view]
    return [view, Interaction(user_id, item_id, reaction, None, time + 90 * clock.SECOND)]
