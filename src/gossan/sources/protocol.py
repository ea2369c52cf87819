"""Read a source once, and keep what came of it until its files change."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gossan.config.files import Settings
from gossan.stages.build import Build
from gossan.validations.gates import Gate
from gossan.validations.rows import QUARANTINE


class Reading(BaseModel):
    gate: Gate
    facts: dict[str, Any]  # what was understood, for the manifest


def read_once(build: Build, subject: str, settings: Settings, read: Callable[[Path], Reading]) -> tuple[Path, Reading]:
    """The folder that `read` filled, and what it found, provided that its gate passed."""

    def read_into(folder: Path) -> None:
        (folder / "reading.json").write_text(read(folder).model_dump_json(), encoding="utf-8")

    folder = build.cache.folder([subject, build.inputs.fingerprint(settings), build.ground], read_into)
    reading = Reading.model_validate_json((folder / "reading.json").read_bytes())
    build.quarantines += folder.glob(QUARANTINE)
    build.require(reading.gate)
    return folder, reading
