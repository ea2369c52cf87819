"""The block model in the forms that mine software opens. Only OMF needs it whole in memory."""

import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import polars as pl

from gossan.datasets.drillholes.holes import PPM_IN
from gossan.jobs.block_models.deposit import COUNTED, SUPPORT, VARIABLES, Deposit
from gossan.models.blocks.geometry import BlockGrid, Composites
from gossan.validations.rows import as_text

MOST_MESHED = 2_000_000  # blocks; beyond that, surfaces are drawn through every second or third
DECIMALS = {"density": 4, "confidence": 3, "entropy": 3, "distance": 1}
VTK_TYPES = {"u": "UInt8", "b": "UInt8", "f": "Float32"}
VTK_HEAD = """<?xml version="1.0"?>
<VTKFile type="ImageData" version="1.0" byte_order="LittleEndian" header_type="UInt64" \
compressor="vtkZLibDataCompressor">
<ImageData WholeExtent="{extent}" Origin="{origin}" Spacing="{spacing}">
<FieldData><Array type="String" Name="rock_type" NumberOfTuples="{count}" format="ascii">{names}</Array></FieldData>
<Piece Extent="{extent}"><CellData Scalars="rock">
{arrays}
</CellData></Piece>
</ImageData>
<AppendedData encoding="raw">
_"""


def open_blocks(store: Path) -> tuple[Any, list[str], list[str]]:
    """The store's arrays, its rock types and its elements."""
    import zarr

    group: Any = zarr.open_consolidated(store, mode="r", zarr_format=2)
    elements = sorted(name for name, array in group.arrays() if array.attrs.get("units") == "ppm")
    return group, group["rock_type"][:].tolist(), elements


def write_centroids(store: Path, deposit: Deposit, file: Path) -> None:
    """A row for the centroid of each block that is not air."""
    with file.open("wb") as out:
        for number, rows in enumerate(_centroids(store, deposit.layout)):
            rows.write_csv(out, include_header=not number, float_scientific=False)


def _centroids(store: Path, layout: BlockGrid) -> Iterator[pl.DataFrame]:
    blocks, rocks, elements = open_blocks(store)
    names = pl.select(as_text(pl.lit(pl.Series(rocks)))).to_series()
    centres = layout.centres
    for y, x in layout.chunks(max(blocks["rock"].chunks[1:])):
        solid = ~blocks["air"][:, y, x].astype(bool)
        level, row, column = np.nonzero(solid)
        values = {name: blocks[name][:, y, x][solid] for name in ("rock", "support", *DECIMALS, *elements)}
        place = {"x": centres["x"][x][column], "y": centres["y"][y][row], "z": centres["z"][level]}
        yield pl.DataFrame(
            {axis: at.round(6) for axis, at in place.items()}
            | {f"d{axis}": np.full(len(level), size) for axis, size in zip("xyz", layout.size, strict=True)}
            | {"rock_type": names.gather(values["rock"])}
            | {name: values[name].astype(float).round(decimals) for name, decimals in DECIMALS.items()}
            | {f"{name}_ppm": pl.Series(values[name].astype(float)).round_sig_figs(4) for name in elements}
            | {"support": pl.Series(SUPPORT).gather(values["support"])}
        ).fill_nan(None)


def write_vtk(store: Path, deposit: Deposit, file: Path) -> None:
    """VTK's XML image data, a cell for each block. `rock` numbers the names in the field `rock_type`."""
    blocks, rocks, elements = open_blocks(store)
    layout = deposit.layout
    arrays = []
    with TemporaryFile(dir=file.parent) as data, file.open("wb") as out:
        for name in (*VARIABLES, *elements):
            kind = VTK_TYPES[blocks[name].dtype.kind]
            title = f"{name}_ppm" if name in elements else name
            arrays.append(f'<DataArray type="{kind}" Name="{title}" format="appended" offset="{data.tell()}"/>')
            data.writelines(_compressed(blocks[name][:]))
        head = VTK_HEAD.format(
            extent=" ".join(f"0 {count}" for count in layout.counts),
            origin=" ".join(map(str, layout.corner)),
            spacing=" ".join(map(str, layout.size)),
            count=len(rocks),
            names=" ".join(map(str, np.frombuffer("".join(f"{rock}\0" for rock in rocks).encode(), np.int8))),
            arrays="\n".join(arrays),
        )
        out.write(head.encode())
        data.seek(0)
        copyfileobj(data, out)
        out.write(b"\n</AppendedData>\n</VTKFile>\n")


def _compressed(values: np.ndarray) -> list[bytes]:
    """A header of sizes, and then each level on its own. VTK's rows run northwards."""
    levels = [zlib.compress(level[::-1].tobytes(), 1) for level in values]
    return [np.array([len(levels), values[0].nbytes, 0, *map(len, levels)], "<u8").tobytes(), *levels]


def write_omf(store: Path, deposit: Deposit, file: Path) -> None:
    """Open Mining Format 1: the blocks, the composites down the holes, and a closed surface for each rock."""
    import omf

    blocks, rocks, elements = open_blocks(store)
    layout = deposit.layout
    air = blocks["air"][:].astype(bool)
    support = blocks["support"][:]
    rock = blocks["rock"][:]

    def cells(values: np.ndarray, gap: float) -> np.ndarray:
        """OMF's cells run upwards, then northwards, then eastwards."""
        return np.where(air, gap, values)[:, ::-1].T.ravel()

    def scalar(name: str, values: np.ndarray, location: str) -> Any:
        per_unit = PPM_IN[deposit.units[name]] if name in elements else 1
        title = f"{name} ({deposit.units[name]})" if name in elements else name
        return omf.ScalarData(name=title, array=values / per_unit, location=location)

    def named(name: str, codes: np.ndarray, labels: list[str], location: str) -> Any:
        legend = omf.Legend(name=name, values=omf.StringArray(labels))
        return omf.MappedData(name=name, array=codes, legends=[legend], location=location)

    sides = {
        f"tensor_{axis}": np.full(n, size) for axis, n, size in zip("uvw", layout.counts, layout.size, strict=True)
    }
    volume = omf.VolumeElement(
        name="blocks",
        geometry=omf.VolumeGridGeometry(origin=list(layout.corner), **sides),
        data=[
            named("rock_type", cells(rock.astype(np.int16), -1), rocks, "cells"),
            named("support", cells(support.astype(np.int16), -1), list(SUPPORT), "cells"),
            *(scalar(name, cells(blocks[name][:], np.nan), "cells") for name in ("density", "confidence", *elements)),
        ],
    )
    samples = deposit.samples
    ends = composite_ends(samples, deposit.composite).reshape(-1, 3)
    holes = omf.LineSetElement(
        name="holes",
        subtype="borehole",
        geometry=omf.LineSetGeometry(vertices=ends, segments=np.arange(len(ends)).reshape(-1, 2)),
        data=[
            named("hole", samples.holes, deposit.names, "segments"),
            named("rock_type", samples.labels, rocks, "segments"),
            *(scalar(name, samples.assays[:, n], "segments") for n, name in enumerate(samples.elements)),
        ],
    )
    surfaces = [
        omf.SurfaceElement(name=rocks[number], geometry=omf.SurfaceGeometry(vertices=vertices, triangles=triangles))
        for number, vertices, triangles in _surfaces(rock, ~air & (support < COUNTED), layout)
    ]
    project = omf.Project(name=file.stem, description=deposit.crs or "", units="m", elements=[volume, holes, *surfaces])
    omf.OMFWriter(project, str(file))


def _surfaces(rock: np.ndarray, counted: np.ndarray, layout: BlockGrid) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The vertices and triangles around the counted blocks of each rock."""
    from skimage.measure import marching_cubes

    stride = math.ceil((layout.blocks / MOST_MESHED) ** (1 / 3))
    codes = np.where(counted, rock.astype(np.int16), -1)[:, ::-1].T[::stride, ::stride, ::stride]
    for number in np.unique(codes[codes >= 0]).tolist():
        vertices, triangles, *_ = marching_cubes(
            np.pad(codes == number, 1), 0.5, gradient_direction="ascent", method="lorensen"
        )
        yield number, layout.corner + ((vertices.astype(float) - 1) * stride + 0.5) * layout.size, triangles


def composite_ends(samples: Composites, length: float) -> np.ndarray:
    """The top and the base of each composite. One with no neighbour in its hole is drawn upright."""
    xyz = samples.points[:, :3]
    steps = np.diff(xyz, axis=0, prepend=xyz[:1])
    joined = (np.diff(samples.holes, prepend=-1) == 0) & (np.linalg.norm(steps, axis=1) < 1.5 * length)
    onward = np.roll(joined, -1)[:, None]
    ahead = np.where(onward, np.roll(steps, -1, axis=0), np.where(joined[:, None], steps, [0, 0, -length]))
    return np.stack([xyz - np.where(joined[:, None], steps, ahead) / 2, xyz + ahead / 2], axis=1)


WRITERS = {"csv": write_centroids, "vtk": write_vtk, "omf": write_omf}
