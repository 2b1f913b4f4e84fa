"""CPU time of the features that call no model, on usual inputs and on ten times as much.

python -m benchmarks.offline
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from suffice import same_answer, theory
from suffice.recording import write_recording
from tests.bench.recordings import simulated

ARMS, SAMPLES = 6, 40


def command(*arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "suffice", *map(str, arguments)], **quiet)
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1024:.0f} MB"


def call(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return f"{1e3 * (time.perf_counter() - began):.0f} ms"


def equal_sums(terms):
    parts = [rf"\frac{{x^{{{n}}}}}{{\sqrt{{{n + 1}}}}}" for n in range(1, terms + 1)]
    assert same_answer("+".join(parts), "+".join(reversed(parts)), "math")


def main(folder):
    recordings = [folder / f"{questions}.jsonl" for questions in (500, 5000)]
    skills = {f"s{arm}": 0.4 + arm / 20 for arm in range(ARMS)}
    for path in recordings:
        write_recording(path, simulated(skills, int(path.stem), SAMPLES))
    print("| job | usual | ten times |\n|---|---|---|")
    for name, arguments in {
        "calibrate": ("--out", folder / "profile.json", "--recording"),
        "predict": (),
        "bench": ("--out", folder / "report"),
    }.items():
        cells = " | ".join(command(name, *arguments, path) for path in recordings)
        print(f"| `suffice {name}`, 500 questions × {ARMS} arms × {SAMPLES} samples | {cells} |")
    cells = " | ".join(call(theory.vote_accuracy, [0.05] * 20, n) for n in (200, 2000))
    print(f"| an exact vote of 200 among 20 answers | {cells} |")
    equal_sums(2)  # Starts the algebra workers.
    cells = " | ".join(call(equal_sums, terms) for terms in (3, 30))
    print(f"| `same_answer` on a sum of 3 fractions in LaTeX, reordered | {cells} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
