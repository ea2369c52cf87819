"""Drillholes: collars, surveys, assays and lithology, each read through its own gate."""

from functools import partial
from pathlib import Path

from gossan.config.drillholes import DrillholeTables
from gossan.datasets.drillholes import Drillholes
from gossan.datasets.geometry import transformer
from gossan.sources.drillholes.assays import read_assays
from gossan.sources.drillholes.collars import read_collars
from gossan.sources.drillholes.intake import Intake
from gossan.sources.drillholes.lithology import read_lithology
from gossan.sources.drillholes.storage import open_holes, save_collars
from gossan.sources.drillholes.summary import summarise
from gossan.sources.drillholes.surveys import read_stations
from gossan.sources.protocol import Reading, Source, Subject


def ingest(source: Source[DrillholeTables]) -> tuple[Path, Reading]:
    folder, reading = source.read_once(source.name, source.settings, partial(_read_source, source))
    holes = open_holes(folder)
    summarise(source, holes, folder)
    if holes.crs:
        places = holes.collars["x", "y"].to_numpy()
        reading.facts["bbox"] = transformer(holes.crs, "EPSG:4326").transform_bounds(*places.min(0), *places.max(0))
    return folder, reading


def load(reader: Subject, name: str) -> Drillholes:
    return open_holes(reader.readings[name])


def _read_source(source: Source[DrillholeTables], folder: Path) -> Reading:
    return read(Intake(source.name, source.settings, source.inputs.files, folder))


def read(intake: Intake) -> Reading:
    """Fill the intake's folder with what `open_holes` opens."""
    if collared := read_collars(intake):
        stations = read_stations(intake, collared)
        read_assays(intake, collared)
        read_lithology(intake, collared)
        intake.require_plain_units()
        save_collars(intake.folder, collared.crs, collared.finished(), stations)
    return intake.reading()
