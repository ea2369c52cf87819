"""Read each source through its gate, and put it on the grid.

A kind of source is a module with two functions, described by `layers.Kind`, and an entry in `KINDS`.
A down-hole source is not gridded: its module has `read_source`, and `load` for the jobs that use it.
Expressions read no file: they are given their gridders once the other sources' layers are known.
"""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from gossan.config.sources import DownHole, Formula
from gossan.stages.build import Build
from gossan.stages.ingest import geochem, hole_summaries, rasters, shapes, surveys
from gossan.stages.ingest.derived import choose, derive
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
    "hole_summaries": hole_summaries,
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
    if isinstance(settings, DownHole):
        build.readings[name], found = import_module(f"{__name__}.{settings.kind}").read_source(build, name, settings)
        return Ingested(name, [], {"kind": settings.kind, "layers": {}, **found.facts, "basis": "", "fit": {}})
    chosen = choose(name, settings)
    if isinstance(settings, Formula):
        return Ingested(name, [], {"kind": settings.kind, "formula": settings.formula, "basis": "", "fit": {}})
    kind, settings = KINDS[settings.kind], settings.model_copy(update={"derive": None})  # which changes no reading
    folder, reading = read_once(build, name, settings, partial(kind.read, build, name, settings))
    grid = build.grid
    basis = fingerprint(settings.model_dump(exclude={"path", "gate", "licence", "credit"}), grid.crs, grid.cell)
    fit = dict(kept["fit"]) if (kept := build.kept("sources", name, basis)) else {}
    gridders = kind.gridders(build, name, settings, folder, fit)
    gridders += derive(build, name, gridders, fit, chosen)
    layers = [layer.name for gridder in gridders for layer in gridder.layers]
    record = {"kind": settings.kind, "layers": layers, **reading.facts, "basis": basis, "fit": fit}
    return Ingested(name, gridders, record)
