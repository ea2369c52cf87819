"""Run whole projects for a benchmark, and time whole processes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import Measurement

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def write_project(folder: Path, project: dict[str, Any]) -> Path:
    (file := folder / "gossan.yaml").write_text(json.dumps(project))
    return file


def run_process(*arguments: object) -> Measurement:
    """A Python process from start to exit, and the peak of its whole resident memory."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        complaints = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(complaints.decode())
    return Measurement(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def run_gossan(file: Path, *options: object) -> Measurement:
    return run_process("-c", "from gossan.cli import main; main()", "run", file, "--untracked", *options)
