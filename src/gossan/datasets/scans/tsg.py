"""Files of The Spectral Geologist: a `.tsg` header that describes the numbers in its `.bip`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from gossan.datasets.files import with_companions
from gossan.datasets.scans.results import MASK, is_weight, result_name
from gossan.datasets.tables import ROW
from gossan.errors import InputError, as_input_error

NULL = np.uint32(0xFF7FFFFE).view(np.float32)  # not NaN, and one step above the lowest float
DEPTHS = {"Depth (m)": 1.0, "Depth (ft)": 0.3048}
HOLE = "HoleID"
LAST_SECTION = "wavelength specs"  # all that is needed comes before it
REMEDY = "Copy the package again, or open and save it in TSG."


class Scalar(NamedTuple):
    column: int
    classes: int  # the number of the table that its values index, or -1


def is_header(file: Path) -> bool:
    return file.suffix.lower() == ".tsg"


def sensor_files(file: Path) -> list[Path]:
    """This header, and that of the thermal sensor if it is the first of a package that has one."""
    return [each for each in with_companions(file) if is_header(each)]


def package_name(name: str) -> str:
    """What the files of one scan's sensors share of their names."""
    return re.sub(r"(_tsg)?(_tir|_mir)?\.tsg$", "", name, flags=re.IGNORECASE)


def read_samples(file: Path) -> pl.DataFrame:
    """ROW, `hole`, `top`, `base`, the mask and the system's results. The spectra are never touched."""
    header = _Header(file)
    results = {usual: name for name in header.scalars if (usual := result_name(name))}
    if not results:
        return pl.DataFrame()
    depth = next((name for name in DEPTHS if name in header.scalars), None)
    others = [name for name in (depth, HOLE, MASK) if name in header.scalars]
    values = header.values([*results.values(), *others])
    columns = {
        usual: _numbers(values[name]) if is_weight(usual) else header.names(name, values[name])
        for usual, name in results.items()
    }
    if MASK in values:
        columns[MASK] = _numbers(values[MASK])
    depths = _numbers(values[depth]) * DEPTHS[depth] if depth else header.sample_depths()
    samples = pl.DataFrame(columns).with_columns(hole=_holes(header, values), top=depths, base=depths)
    return samples.with_row_index(ROW, 1)


def _numbers(values: np.ndarray) -> pl.Series:
    return pl.Series(values, nan_to_null=True).cast(pl.Float64)


def _holes(header: _Header, values: dict[str, np.ndarray]) -> pl.Expr:
    """The scalar decides, but TSG often lowers its letters, which the samples' headers keep."""
    stated = re.search(r" H=(.*\S)", header.section("sample headers")[:1000])
    usual = stated[1] if stated else package_name(header.file.name)
    if HOLE not in values:
        return pl.lit(usual)
    names = header.names(HOLE, values[HOLE])
    usual = usual if names.is_null().all() or (names.str.to_lowercase() == usual.lower()).any() else ""
    return pl.lit(names.replace({usual.lower(): usual})).fill_null(usual)


class _Header:
    def __init__(self, file: Path) -> None:
        self.file = file
        with as_input_error(file, REMEDY, OSError):
            text = file.read_bytes().decode("cp1252", "replace")
        self._sections = dict(part.partition("]")[::2] for part in f"\n{text}".split("\n[")[1:])
        if "dimensions" not in self._sections:
            raise InputError(file, "is not the header of a TSG dataset", REMEDY)
        self.section(LAST_SECTION)
        self.samples = self._count("samples")
        self.bands = self._count("bands")
        self.scalars = self._scalars()

    def section(self, name: str) -> str:
        if name not in self._sections:
            raise self._damaged(f"it has no [{name}]")
        return self._sections[name]

    def values(self, names: list[str]) -> dict[str, np.ndarray]:
        """Scalars by name, with NaN for null. They follow the spectra, in rows of the same length."""
        bip = self.file.with_suffix(".BIP" if self.file.suffix.isupper() else ".bip")
        if not bip.is_file():
            raise InputError(self.file, f"has no {bip.name} beside it", "Copy that too: it holds the results.")
        plane = 4 * self.samples * self.bands
        with as_input_error(bip, REMEDY, OSError):
            if (size := bip.stat().st_size) != 2 * plane:
                raise InputError(bip, f"has {size:,} bytes, where its header needs {2 * plane:,}", REMEDY)
            rows = np.memmap(bip, "<f4", "r", plane, (self.samples, self.bands))
            columns = np.array(rows[:, [self.scalars[name].column for name in names]].T)
        if not columns.any(axis=0).all():  # as a copy leaves that fails after its space is reserved
            raise InputError(bip, "is damaged: some of it is nothing but zeros", REMEDY)
        columns[columns <= NULL] = np.nan
        return dict(zip(names, columns, strict=True))

    def names(self, name: str, values: np.ndarray) -> pl.Series:
        if (number := self.scalars[name].classes) < 0:
            raise self._damaged(f"'{name}' has no table of names")
        entries = re.findall(r"^(\d{1,9}):(.*\S)", self.section(f"class {number}"), re.MULTILINE | re.ASCII)
        table = {float(code): text for code, text in entries} | {-1.0: None}
        codes, positions = np.unique(np.nan_to_num(values, nan=-1), return_inverse=True)
        if len(table) <= len(entries) or not table.keys() >= set(codes.tolist()):
            raise self._damaged(f"the values of '{name}' do not match its table of names")
        return pl.Series([table[code] for code in codes.tolist()], dtype=pl.String).gather(positions)

    def sample_depths(self) -> pl.Series:
        depths = re.findall(r" D=(-?\d+\.?\d*)", self.section("sample headers"), re.ASCII)
        if len(depths) != self.samples:
            raise InputError(self.file, "has no depths", "Give its samples a depth scalar in TSG.")
        return pl.Series(depths).cast(pl.Float64)

    def _count(self, name: str) -> int:
        found = re.search(rf"^{name} *= *([1-9]\d{{0,9}})\s*$", self.section("dimensions"), re.MULTILINE | re.ASCII)
        if not found:
            raise self._damaged(f"it does not say how many {name} it has")
        return int(found[1])

    def _scalars(self) -> dict[str, Scalar]:
        text = self.section("band headers")
        if re.search(r"^(?!\d+:|\s*$)|\0", text, re.MULTILINE | re.ASCII):
            raise self._damaged("its list of scalars is garbled")
        lines = re.findall(r"^(\d{1,9}):([^;\n]*);(.*)", text, re.MULTILINE | re.ASCII)
        scalars: dict[str, Scalar] = {}
        for column, name, details in lines:
            if result_name(name) or name in (*DEPTHS, HOLE, MASK):
                try:
                    flag, classes = details.split(";")[2:4]
                    scalar = Scalar(int(column), int(classes) if flag == "2" else -1)
                except ValueError:
                    raise self._damaged(f"the line that describes '{name}' is garbled") from None
                if scalar.column >= self.bands or sum(other == column for other, *_ in lines) > 1:
                    raise self._damaged(f"'{name}' has no column of its own")
                scalars.setdefault(name, scalar)
        return scalars

    def _damaged(self, cause: str) -> InputError:
        return InputError(self.file, f"is damaged or cut short: {cause}", REMEDY)
