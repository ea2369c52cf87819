"""The block model as tonnage, and in the forms that mine software opens. It is never whole in memory."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import polars as pl

from gossan.jobs.block_models.deposit import VARIABLES, BlockTotals, Deposit
from gossan.models.blocks.geometry import BlockGrid
from gossan.validations.rows import as_text

DECIMALS = {"confidence": 3, "entropy": 3, "distance": 1}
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


def tonnage(totals: BlockTotals, deposit: Deposit, bands: np.ndarray) -> pl.DataFrame:
    """By rock and by distance from drilling. There is no row of totals, so a column can be summed.

    `tonnes` gives each block wholly to its likeliest rock, and `expected_tonnes` shares it by probability.
    """
    rock, band = np.indices(totals.blocks.T.shape).reshape(2, -1)
    blocks = totals.blocks[band, rock]
    weight = deposit.layout.volume * deposit.densities[rock]
    columns = {
        "rock_type": np.array(deposit.samples.rocks)[rock],
        "distance_from": np.r_[0.0, bands][band],
        "distance_to": np.r_[bands, np.nan][band],
        "blocks": blocks.astype(int),
        "volume_m3": (blocks * deposit.layout.volume).round(3),
        "density": deposit.densities[rock],
        "tonnes": (blocks * weight).round(3),
        "expected_tonnes": (totals.expected[band, rock] * weight).round(),
    }
    means = {
        f"{name}_ppm": pl.Series(sums[band, rock] / np.where(blocks, blocks, np.nan)).round_sig_figs(5)
        for name, sums in totals.grades.items()
    }
    return pl.DataFrame(columns | means).fill_nan(None)


def open_blocks(store: Path) -> tuple[Any, list[str], list[str]]:
    """The store's arrays, its rock types and its elements."""
    import zarr

    group: Any = zarr.open_consolidated(store, mode="r", zarr_format=2)
    elements = sorted(name for name, array in group.arrays() if array.attrs.get("units") == "ppm")
    return group, group["rock_type"][:].tolist(), elements


def write_centroids(store: Path, layout: BlockGrid, densities: np.ndarray, file: Path) -> None:
    """A row for the centroid of each block that is not air."""
    with file.open("wb") as out:
        for number, rows in enumerate(_centroids(store, layout, densities)):
            rows.write_csv(out, include_header=not number, float_scientific=False)


def _centroids(store: Path, layout: BlockGrid, densities: np.ndarray) -> Iterator[pl.DataFrame]:
    blocks, rocks, elements = open_blocks(store)
    names = pl.select(as_text(pl.lit(pl.Series(rocks)))).to_series()
    centres = layout.centres
    for y, x in layout.chunks(max(blocks["rock"].chunks[1:])):
        solid = ~blocks["air"][:, y, x].astype(bool)
        level, row, column = np.nonzero(solid)
        values = {name: blocks[name][:, y, x][solid] for name in ("rock", *DECIMALS, *elements)}
        place = {"x": centres["x"][x][column], "y": centres["y"][y][row], "z": centres["z"][level]}
        yield pl.DataFrame(
            {axis: at.round(6) for axis, at in place.items()}
            | {f"d{axis}": np.full(len(level), size) for axis, size in zip("xyz", layout.size, strict=True)}
            | {"rock_type": names.gather(values["rock"]), "density": densities[values["rock"]]}
            | {name: values[name].astype(float).round(decimals) for name, decimals in DECIMALS.items()}
            | {f"{name}_ppm": pl.Series(values[name].astype(float)).round_sig_figs(4) for name in elements}
        )


def write_vtk(store: Path, layout: BlockGrid, _: np.ndarray, file: Path) -> None:
    """VTK's XML image data, a cell for each block. `rock` numbers the names in the field `rock_type`."""
    blocks, rocks, elements = open_blocks(store)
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


WRITERS = {"csv": write_centroids, "vtk": write_vtk}
