"""Run whole projects for a benchmark, and time whole processes."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import Measurement

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# A process inherits its parent's peak, so it is started from a small one.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_project(folder: Path, project: dict[str, Any]) -> Path:
    (file := folder / "gossan.yaml").write_text(json.dumps(project))
    return file


def run_process(*arguments: object) -> Measurement:
    """A Python process from start to exit, and the peak of its whole resident memory."""
    start = time.perf_counter()
    line = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return Measurement(time.perf_counter() - start, int(done.stdout.split()[-1]) * 1024 / 1e6)


def run_gossan(file: Path, *options: object, tracked: bool = False) -> Measurement:
    options += ("--untracked",) * (not tracked)
    return run_process("-c", "from gossan.cli import main; main()", "run", file, *options)
