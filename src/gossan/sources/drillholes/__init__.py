"""Drillholes: collars, surveys, assays and lithology, each read through its own gate."""

from pathlib import Path

from gossan.config.drillholes import DrillholeTables
from gossan.datasets.drillholes import Drillholes
from gossan.stages.build import Build
from gossan.stages.ingest.drillholes.assays import read_assays
from gossan.stages.ingest.drillholes.collars import read_collars
from gossan.stages.ingest.drillholes.intake import Intake
from gossan.stages.ingest.drillholes.lithology import read_lithology
from gossan.stages.ingest.drillholes.storage import open_holes, save_collars
from gossan.stages.ingest.drillholes.surveys import read_stations
from gossan.stages.ingest.reading import Reading, read_once


def read_source(build: Build, name: str, settings: DrillholeTables) -> tuple[Path, Reading]:
    return read_once(build, name, settings, lambda folder: read(Intake(name, settings, build.inputs.files, folder)))


def load(build: Build, name: str) -> Drillholes:
    return open_holes(build.readings[name])


def read(intake: Intake) -> Reading:
    """Fill the intake's folder with what `open_holes` opens."""
    if collared := read_collars(intake):
        stations = read_stations(intake, collared)
        read_assays(intake, collared)
        read_lithology(intake, collared)
        intake.require_plain_units()
        save_collars(intake.folder, collared.crs, collared.finished(), stations)
    return intake.reading()
