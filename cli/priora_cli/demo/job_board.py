"""A generated job board. Each seeker has a planted field, level and liking for remote work."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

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

CONFIG = """\
[events]
view = { weight = 1 }
save = { weight = 2 }
apply = { weight = 4 }
dismiss = { dislike = true }

[models.default]
algorithm = "bpr"
events = ["view", "save", "apply"]

[models.ratings]
algorithm = "bpmf"
settings = { factors = 12 }
"""


@dataclass(frozen=True)
class JobBoard:
    jobs: list[dict[str, Any]]
    seekers: list[dict[str, Any]]
    interactions: list[Interaction]


def generate(now: int, seed: int = 0) -> JobBoard:
    random = np.random.default_rng(seed)
    fields = list(ROLES)
    jobs: list[dict[str, Any]] = []
    traits = []
    for field, level, city in product(fields, LEVELS, ["remote", *CITIES]):
        for role in ROLES[field]:
            title = f"{level.capitalize()} {role}, {city.capitalize()}"
            jobs.append(
                {"item_id": f"job-{len(jobs) + 1}", "title": title, "tags": [field, level, city.lower()]}
            )
            traits.append((fields.index(field), LEVELS.index(level), city == "remote"))
    job_field, job_level, job_remote = np.array(traits).T
    appeal = random.normal(0, 0.5, len(jobs))

    seekers, interactions = [], []
    for number in range(SEEKERS):
        user_id, own_field, own_level = (
            f"seeker-{number + 1}",
            number % len(fields),
            random.integers(len(LEVELS)),
        )
        seekers.append({"user_id": user_id, "tags": [fields[own_field], LEVELS[own_level]]})
        liking = 3.5 * (job_field == own_field) - 1.2 * abs(job_level - own_level)
        liking += random.normal(0, 1) * (job_remote - 0.2) + appeal
        # The Gumbel trick draws jobs without replacement, each in proportion to exp(liking).
        opened = np.argsort(-liking - random.gumbel(size=len(jobs)))[: 5 + random.geometric(1 / 12)]
        for job in opened:
            time = now - int(random.uniform(0.01, DAYS) * clock.DAY)
            interactions += _visit(
                user_id, f"job-{job + 1}", time, liking[job] + random.normal(0, 0.8), random
            )
    return JobBoard(jobs, seekers, sorted(interactions, key=lambda row: row.timestamp or 0))


def _visit(
    user_id: str, item_id: str, time: int, felt: float, random: np.random.Generator
) -> list[Interaction]:
    rating = float(np.clip(round(2.2 + 0.65 * felt), 1, 5)) if random.random() < 0.7 else None
    reaction = "apply" if felt > 4 else "save" if felt > 3.2 else "dismiss" if felt < -1 else None
    view = Interaction(user_id, item_id, "view", rating, time)
    return (
        [view, Interaction(user_id, item_id, reaction, None, time + 90 * clock.SECOND)]
        if reaction
        else [view]
    )
