"""Install the libraries that Priora is compared with, in virtual environments of their own."""

import argparse
import subprocess
import sys
from pathlib import Path

DEFAULT_FOLDER = Path.home() / ".cache" / "priora-peers"

# Each environment's `pip install` commands, in order.
ENVIRONMENTS = {
    "ranking": ["implicit==0.7.3 cornac==3.0.* irspack==0.5.2 fastapi uvicorn uvloop httptools"],
    "ratings": ["smurff==1.1.* myfm==0.4.*"],
    # LightFM has no wheel, and its setup.py runs only under old build tools.
    "lightfm": [
        "pip<25 setuptools<60 wheel numpy<2 scipy",
        "--no-build-isolation --no-use-pep517 lightfm==1.17",
    ],
}


def interpreter(folder: Path, environment: str) -> Path:
    return folder / environment / "bin" / "python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=DEFAULT_FOLDER, help="where to install them")
    parser.add_argument("--only", nargs="+", choices=ENVIRONMENTS, default=ENVIRONMENTS)
    options = parser.parse_args()
    for environment in options.only:
        subprocess.run([sys.executable, "-m", "venv", options.peers / environment], check=True)
        pip = [str(interpreter(options.peers, environment)), "-m", "pip", "install", "--quiet"]
        for arguments in ENVIRONMENTS[environment]:
            subprocess.run([*pip, *arguments.split()], check=True)


if __name__ == "__main__":
    main()
