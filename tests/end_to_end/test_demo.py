import json
import re
import shlex
from pathlib import Path

import httpx

from priora_cli.demo import job_board
from tests.processes import wait_for


def test_the_demo_finds_planted_tastes_and_leaves_the_users_own_data_alone(deployment, tmp_path):
    Path("priora.toml").write_text("not even TOML")
    (tmp_path / "temporary").mkdir()
    deployment.environment |= {
        "PRIORA_DATABASE_URL": "sqlite:///own.db",
        "TMPDIR": str(tmp_path / "temporary"),
    }
    demo = deployment.start("demo", "--port", 0)
    wait_for(lambda: "Ctrl-C" in demo.log or "Traceback" in demo.log or demo.poll() is not None, seconds=300)

    assert "Generated a job board" in demo.log
    parts = re.split(r"Who is it for\?|What is trending\?|A session", demo.log)
    titles, audience, trending, session = (re.findall(r"^#   (.*)", part, re.MULTILINE) for part in parts)
    assert len(titles) == 5
    assert all(re.search("Data|ML|Analytics", title) for title in titles), titles
    assert [": data" in line for line in audience] == [True] * 3
    assert trending[0] == job_board.TRENDING
    assert len(session) == 6
    assert all(any(role in title for role in job_board.ROLES["healthcare"]) for title in session), session

    answers = []
    for line in re.findall(r"^curl .*", demo.log, re.MULTILINE):
        _, url, *sending = shlex.split(line)
        method, body = (sending[1], json.loads(sending[-1])) if sending else ("GET", None)
        answers.append(httpx.request(method, url, json=body, trust_env=False).raise_for_status().json())
    assert [answer["source"] for answer in answers if answer.get("user_id") == "me"] == ["fold-in"]
    assert answers[-1]["ranked"]

    assert demo.stop() == 0
    assert not Path("own.db").exists()
    assert list(deployment.home.iterdir()) == list((tmp_path / "temporary").iterdir()) == []
