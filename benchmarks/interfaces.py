"""Each kind of job, small and ten times as large, through the command, through a flow and from Python."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.block_models import write_drilling
from benchmarks.core_grades import write_archive
from benchmarks.deposit_types import write_occurrences
from benchmarks.national import write_survey
from benchmarks.projects import run_gossan, write_project
from gossan.flows import pipeline


def every_product(folder: Path, side: int) -> dict[str, Any]:
    project = write_survey(folder, side)
    del project["prospectivity"]["ore"]["products"]
    return project


PROJECTS: dict[str, Callable[[Path], dict[str, Any]]] = {
    "Prospectivity, 20 layers, 0.5 million cells": lambda folder: every_product(folder, 707),
    "Prospectivity, 20 layers, 5 million cells": lambda folder: every_product(folder, 2236),
    "Core grades, 12 elements, 27 holes": lambda folder: write_archive(folder, 0.01),
    "Core grades, 12 elements, 270 holes": lambda folder: write_archive(folder, 0.1),
    "Block model, 20 holes, 100,000 blocks": lambda folder: write_drilling(folder, 20, 100_000),
    "Block model, 200 holes, a million blocks": lambda folder: write_drilling(folder, 200, 1_000_000),
    "Deposit types, 200 deposits, 2,000 sites": lambda folder: write_occurrences(folder, 200, 2000),
    "Deposit types, 2,000 deposits, 20,000 sites": lambda folder: write_occurrences(folder, 2000, 20_000),
}


def in_python(file: Path, output: Path) -> float:
    start = time.perf_counter()
    pipeline.run(pipeline.Request(file, output))
    return time.perf_counter() - start


def main() -> None:
    print("| Project | Command | Flow | Python | Nothing changed | Peak |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"] = scratch
        for number, (name, write) in enumerate(PROJECTS.items()):
            (folder := Path(scratch, str(number))).mkdir()
            file = write_project(folder, write(folder))
            python = in_python(file, folder / "python")  # first, so that it compiles any kernel for the others
            command, flow = run_gossan(file), run_gossan(file, "--output", folder / "flow", tracked=True)
            seconds = (
                f"{command.seconds:.0f} s | {flow.seconds:.0f} s | {python:.0f} s | {run_gossan(file).seconds:.1f} s"
            )
            print(f"| {name} | {seconds} | {command.peak_mb:,.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
