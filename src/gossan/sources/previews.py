"""The release's page of sources: what was understood of each, with a small map of every layer."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gossan.grid import Window
from gossan.reports.sources import thumbnail, write_sources
from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.ingest.layers import Layer
from gossan.store.arrays import Arrays
from gossan.store.files import read_json, write_json

PIXELS = 260


def describe_sources(build: Build, sources: list[Ingested]) -> None:
    layers = [layer for source in sources for layer in source.layers]
    keys = {layer.name: ["preview", layer, build.grid, build.engine.digests(layer.array)] for layer in layers}
    folders = {name: build.cache.find(key) for name, key in keys.items()}
    made: dict[str, Any] = {}
    preview = partial(_preview, build.arrays, build.tiles)
    build.engine.workers.run(
        "previews", [(preview, layer) for layer in layers if not folders[layer.name]], made.update, "layers"
    )

    def save(name: str, folder: Path) -> None:
        write_json(folder / "preview.json", made[name])

    previews = {
        name: read_json((folder or build.cache.folder(keys[name], partial(save, name))) / "preview.json")
        for name, folder in folders.items()
    }
    for source in sources:
        if absent := [unit for layer in source.layers for unit in previews[layer.name]["units_in_no_cell"]]:
            source.record["units_in_no_cell"] = absent
    images = {name: each["image"] for name, each in previews.items()}
    write_sources(
        build.staging / "sources.html", build.project, {source.name: source.record for source in sources}, images
    )


def _preview(arrays: Arrays, tiles: list[Window], layer: Layer) -> dict[str, Any]:
    grid = arrays.grid
    stride = -(-max(grid.whole.shape) // PIXELS)
    small = np.full([-(-side // stride) for side in grid.whole.shape], np.nan, np.float32)
    used = np.zeros(len(layer.classes or []), bool)
    for tile in tiles:
        values = arrays.read(layer.array, tile)
        part = values[-tile.top % stride :: stride, -tile.left % stride :: stride]
        small[Window(-(-tile.top // stride), -(-tile.left // stride), *part.shape).within(grid.whole)] = part
        if layer.classes:
            used[values[~np.isnan(values)].astype(int)] = True
    # Such a unit lies outside the area, or is too thin to cover a cell's centre.
    absent = [name for code, name in enumerate(layer.classes or []) if code and not used[code]]
    return {layer.name: {"image": thumbnail(small, classes=layer.role == "classes"), "units_in_no_cell": absent}}
