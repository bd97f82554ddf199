"""Record this checkout as a release, for later ones to be tested against:

python -m tests.released.record COMMIT
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.processes import Deployment
from tests.released import FOLDER, deployment, interface
from tests.released.refusals import refusals


def record_interface(folder):
    with TemporaryDirectory() as scratch, Deployment(Path(scratch, "home")) as empty:
        server = empty.serve()
        described = interface.describe(server.get("/openapi.json").json())
        records = {"interface": described, "refusals": refusals(server)}
    for name, record in records.items():
        (folder / f"{name}.json").write_text(json.dumps(record, sort_keys=True) + "\n")


if __name__ == "__main__":
    release = FOLDER / sys.argv[1]
    release.mkdir()
    record_interface(release)
    deployment.record(release)
