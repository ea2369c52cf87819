"""Read each source through its gate, and put it on the grid.

A kind of source is a module with two functions, described by `layers.Kind`, and an entry in `KINDS`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from gossan.stages.build import Build
from gossan.stages.ingest import geochem, rasters, shapes, surveys
from gossan.stages.ingest.layers import Gridder, Kind, Layer
from gossan.stages.ingest.reading import read_once
from gossan.store.fingerprints import fingerprint

KINDS: dict[str, Kind] = {
    "raster": rasters,
    "survey": surveys,
    "lines": shapes,
    "points": shapes,
    "polygons": shapes,
    "geochem": geochem,
}


@dataclass(frozen=True)
class Ingested:
    name: str
    gridders: list[Gridder]
    record: dict[str, Any]  # for the manifest

    @property
    def layers(self) -> list[Layer]:
        return [layer for gridder in self.gridders for layer in gridder.layers]


def ingest(build: Build, name: str) -> Ingested:
    settings = build.project.sources[name]
    kind = KINDS[settings.kind]
    folder, reading = read_once(build, name, settings, partial(kind.read, build, name, settings))
    grid = build.grid
    basis = fingerprint(settings.model_dump(exclude={"path", "gate", "licence", "credit"}), grid.crs, grid.cell)
    fit = dict(kept["fit"]) if (kept := build.kept("sources", name, basis)) else {}
    gridders = kind.gridders(build, name, settings, folder, fit)
    layers = [layer.name for gridder in gridders for layer in gridder.layers]
    record = {"kind": settings.kind, "layers": layers, **reading.facts, "basis": basis, "fit": fit}
    return Ingested(name, gridders, record)
