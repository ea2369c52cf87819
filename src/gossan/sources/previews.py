"""A small map of every layer, for the release's page of sources."""

import base64
import io
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from gossan.grid import Grid, Window
from gossan.sources.protocol import Source
from gossan.store.arrays import Arrays
from gossan.store.layers import Layer
from gossan.store.workers import in_parallel

PIXELS = 260
FILE = "preview.json"


class Preview(BaseModel, frozen=True):
    image: str
    units_in_no_cell: list[str]  # they lie outside the area, or are too thin to cover a cell's centre


def previews(source: Source, layers: Sequence[Layer]) -> dict[str, Preview]:
    cache = source.cache.of(__name__)
    keys = {layer.name: [layer, source.grid, source.ledger.digests(layer.array)] for layer in layers}
    folders = {name: found for name, key in keys.items() if (found := cache.find(key))}
    due = [layer for layer in layers if layer.name not in folders]
    made = in_parallel(source.workers, "previews", "layers", partial(_preview, source.arrays, source.area.tiles), due)
    for layer, preview in zip(due, made, strict=True):
        folders[layer.name] = cache.folder(keys[layer.name], partial(_save, preview))
    return {name: Preview.model_validate_json((folders[name] / FILE).read_bytes()) for name in keys}


def _thumbnail(values: np.ndarray, classes: bool) -> str:
    """A layer as the `src` of an image. Colours follow ranks, which show the pattern whatever the skew."""
    from matplotlib import colormaps
    from PIL import Image

    distinct, index, counts = np.unique(values[~np.isnan(values)], return_inverse=True, return_counts=True)
    shades = np.arange(len(distinct)) % 20 if classes else (counts.cumsum() - counts / 2) / max(counts.sum(), 1)
    pixels = np.zeros((*values.shape, 4), np.uint8)
    pixels[~np.isnan(values)] = colormaps["tab20" if classes else "viridis"](shades, bytes=True)[index]
    image = io.BytesIO()
    Image.fromarray(pixels).save(image, "WEBP", quality=80, method=0)
    return f"data:image/webp;base64,{base64.b64encode(image.getvalue()).decode()}"


def _save(preview: Preview, folder: Path) -> None:
    (folder / FILE).write_text(preview.model_dump_json(), encoding="utf-8")


def overview(grid: Grid, tiles: Iterable[tuple[Window, np.ndarray]], stride: int) -> np.ndarray:
    """Every `stride`th cell of a layer, from its tiles."""
    small = np.full([-(-side // stride) for side in grid.whole.shape], np.nan, np.float32)
    for tile, values in tiles:
        part = values[-tile.top % stride :: stride, -tile.left % stride :: stride]
        small[Window(-(-tile.top // stride), -(-tile.left // stride), *part.shape).within(grid.whole)] = part
    return small


def _preview(arrays: Arrays, tiles: list[Window], layer: Layer) -> Preview:
    used: set[float] = set()

    def read(tile: Window) -> tuple[Window, np.ndarray]:
        values = arrays.read(layer.array, tile)
        if layer.classes:
            used.update(np.unique(values[~np.isnan(values)]).tolist())
        return tile, values

    small = overview(arrays.grid, map(read, tiles), -(-max(arrays.grid.whole.shape) // PIXELS))
    absent = [name for code, name in layer.names_by_code.items() if code and code not in used]
    return Preview(image=_thumbnail(small, classes=layer.role == "classes"), units_in_no_cell=absent)
