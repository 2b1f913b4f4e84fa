"""Run suffice, or its tests, from a clone with nothing installed but Python.

    python3 scripts/run.py ask "What is 17 * 3?"     any suffice command, on the embedded model
    python3 scripts/run.py test [PYTEST ARGUMENTS]

The first use makes .venv in the clone and installs what is needed there.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"


def install(extras):
    stamp, wanted = VENV / f"installed-{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Setting up {VENV} with the extras {extras}. This happens once.", file=sys.stderr)
    if not any(VENV.glob("installed-*")):
        venv.create(VENV, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", TESTED_TORCH, "-e", f".[{extras}]"]
    if subprocess.call(pip, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The install failed. Run the same command to try again.")
    stamp.write_bytes(wanted)


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("suffice needs Python 3.11 or newer.")
    if arguments[:1] == ["test"]:
        install("dev")
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", *arguments[1:]]
    else:
        install("local,report")
        command = [str(PYTHON), "-m", "suffice", *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main(sys.argv[1:])
