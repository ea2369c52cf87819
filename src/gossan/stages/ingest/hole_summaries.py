"""Grid what drillholes found."""

from pathlib import Path
from typing import Any

from gossan.stages.build import Build
from gossan.stages.ingest.layers import Gridder
from gossan.stages.ingest.reading import Reading


def read(build: Build, name: str, settings: Any, folder: Path) -> Reading:
    raise NotImplementedError


def gridders(build: Build, name: str, settings: Any, folder: Path, fit: dict[str, Any]) -> list[Gridder]:
    raise NotImplementedError
