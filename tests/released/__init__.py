"""What each release promised its users. A folder here is one release, named for its commit.

`python -m tests.released.record COMMIT`, run at that commit, writes one. It is never edited afterwards.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
RELEASES = sorted(file.parent.name for file in FOLDER.glob("*/interface.json"))
