"""Why one cell has its score: by source, as published, and by layer, from the published model."""

import math
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel

from gossan.grid import Window
from gossan.store.arrays import plane
from gossan.viewer.layers import ViewedRelease

if TYPE_CHECKING:
    from gossan.jobs.prospectivity.model import MapModel

SAME_SCORE = 1e-3


class Part(BaseModel, frozen=True):
    name: str
    part: float  # of the score
    here: float | str | None = None  # a layer's value or unit
    units: str = ""


class Explanation(BaseModel, frozen=True):
    base: float | None = None  # the score of typical ground, to which the parts add
    parts: list[Part] = []  # the largest first
    note: str = ""


class CellValues(BaseModel, frozen=True):
    maps: dict[str, float | str | None]  # the job's, by name
    shown: float | str | None  # the layer on the map
    by_source: Explanation


def values_at(viewed: ViewedRelease, job: str | None, shown: str, cell: Window) -> CellValues:
    store = f"prospectivity/{job}/maps.zarr"
    variables = viewed.variables(store) if job else {}
    maps = {name: _value(viewed, f"{store}/{name}", cell) for name in variables if name != "contribution"}
    sources = enumerate(viewed.sources_of(job) if job else [])
    found = {source: _value(viewed, plane(f"{store}/contribution", n), cell) for n, source in sources}
    parts = [Part(name=source, part=part) for source, part in found.items() if isinstance(part, float)]
    by_source = Explanation(base=variables.get("contribution", {}).get("base"), parts=_by_size(parts))
    return CellValues(
        maps=maps, shown=_value(viewed, shown, cell) if shown in viewed.layers else None, by_source=by_source
    )


def by_layer(viewed: ViewedRelease, job: str, cell: Window) -> Explanation:
    """These imports take seconds, so they wait for the first cell that is asked about."""
    from gossan.jobs.prospectivity.features import FeatureCube
    from gossan.jobs.prospectivity.reasons import title
    from gossan.models.prospectivity.explanation import grouped

    score = _value(viewed, f"prospectivity/{job}/maps.zarr/score", cell)
    if not isinstance(score, float):
        return Explanation(note="It has no score.")
    if not (model := _model(viewed, job)):
        return Explanation(note="The model is withheld, since it read a confidential source.")
    if not model.layers <= viewed.cube.keys():
        return Explanation(note="The model reads layers that this release lacks.")
    number = np.array([cell.top * viewed.grid.width + cell.left])
    X = FeatureCube(viewed.arrays, viewed.cube).at(model.features, cell, number, model.scorer.reach)
    if not math.isclose(model.scorer.score(X)[0], score, rel_tol=SAME_SCORE, abs_tol=SAME_SCORE):
        return Explanation(note="A regional run kept this score, which older evidence made.")
    contributions = model.scorer.contributions(X)[0]
    parts = []
    for name, own in grouped([feature.signal.layer for feature in model.features]).items():
        layer = viewed.cube[name]
        here = _value(viewed, layer.array, cell)
        parts.append(Part(name=title(layer), part=contributions[own].sum(), here=here, units=layer.units or ""))
    return Explanation(base=model.scorer.base, parts=_by_size(parts))


def _by_size(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda each: -abs(each.part))


def _value(viewed: ViewedRelease, array: str, cell: Window) -> float | str | None:
    value = float(viewed.arrays.read(array, cell)[0, 0])
    if math.isnan(value):
        return None
    layer = viewed.layers[array]
    return value if layer.classes is None else viewed.cube[layer.name].unit_name(value)


@cache
def _model(viewed: ViewedRelease, job: str) -> "MapModel | None":
    """From a copy, since the release may be in S3."""
    from gossan.jobs.prospectivity.model import REFITS, MapModel

    folder = f"prospectivity/{job}/model/"
    names = [name for name in viewed.files if name.startswith(folder) and not name.startswith(folder + REFITS)]
    with TemporaryDirectory() as scratch:
        for name in names:
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(viewed.content(name) or b"")
        return MapModel.load(Path(scratch, folder)) if names else None
