"""Run whole projects for a benchmark."""

import json
from pathlib import Path
from typing import Any

from gossan.stages import pipeline
from gossan.store.releases import Release

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def write_project(folder: Path, project: dict[str, Any]) -> Path:
    (file := folder / "gossan.yaml").write_text(json.dumps(project))
    return file


def run_project(folder: Path, project: dict[str, Any]) -> Release:
    return pipeline.run(pipeline.Request(write_project(folder, project)), pipeline.Runner()).release
