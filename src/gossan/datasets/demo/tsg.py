"""A writer of small TSG packages in the real format. Their spectra are flat."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gossan.datasets.scans.minerals import FEATURELESS, group_of, is_mineral, plain
from gossan.datasets.scans.results import MASK, SLOTS
from gossan.datasets.scans.tsg import HOLE, NULL

FIRST_COLUMN = 3  # TSG keeps the first columns for itself
Scalars = dict[str, np.ndarray | Sequence[str | None]]


def write_package(
    folder: Path,
    hole: str,
    depths: np.ndarray,
    swir: Mapping[str, np.ndarray],
    tir: Mapping[str, np.ndarray] | None = None,
    *,
    thermal: str = "sjCLST",
    keep: np.ndarray | None = None,
    imported: Mapping[str, np.ndarray] | None = None,
) -> Path:
    """Write `<hole>_tsg.tsg`, `.bip` and any TIR pair, from each mineral's amount in each sample.

    As in TSG, a sample keeps its three commonest minerals, scaled to sum to one. One with none is null.
    `keep` becomes the final mask, and `imported` further scalars, such as assays.
    """
    folder.mkdir(parents=True, exist_ok=True)
    shared: Scalars = {"Depth (m)": depths, HOLE: [hole] * len(depths), **(imported or {})}
    if keep is not None:
        shared[MASK] = keep
    if tir:
        write_pair(folder / f"{hole}_tsg_tir.tsg", hole, shared | unmixed(tir, thermal), "6000.0 14500.0")
    return write_pair(folder / f"{hole}_tsg.tsg", hole, shared | unmixed(swir, "sTSAS"))


def unmixed(amounts: Mapping[str, np.ndarray], algorithm: str) -> Scalars:
    values = np.nan_to_num(np.column_stack(list(amounts.values())).astype(float))
    order = np.argsort(-values, axis=1, kind="stable")[:, : len(SLOTS)]
    top = np.take_along_axis(values, order, axis=1)
    weights = np.where(top > 0, top, np.nan) / top.sum(axis=1, keepdims=True).clip(1e-12)
    species, groups = (np.array([*names, None]) for names in (amounts, map(_group, amounts)))
    scalars: Scalars = {}
    for slot, chosen, weight in zip(SLOTS, np.where(top > 0, order, -1).T, weights.T, strict=False):
        results = {"Min": list(species[chosen]), "Grp": list(groups[chosen]), "Wt": weight}
        scalars |= {f"{kind}{slot} {algorithm}": each for kind, each in results.items()}
    return scalars


def _group(name: str) -> str:
    return group_of(name) if is_mineral(name) else "INVALID" if plain(name) in FEATURELESS else "NOTAROK"


def write_pair(file: Path, hole: str, scalars: Scalars, wavelengths: str = "380.0 2500.0") -> Path:
    """Write one `.tsg` and its `.bip`. An array is a numeric scalar, and a list is one of classes."""
    samples, bands = len(next(iter(scalars.values()))), FIRST_COLUMN + len(scalars)
    planes = np.full((2, samples, bands), 0.5, "<f4")
    described, tables = ["0:Flags", "1:FeatExMethod", "2:NumFeats"], {"class 0": _class_table("RockMarks", [])}
    for column, (name, values) in enumerate(scalars.items(), FIRST_COLUMN):
        classes = -1
        if not isinstance(values, np.ndarray):
            codes = {each: code for code, each in enumerate(sorted(filter(None, set(values))))}
            classes, values = len(tables), np.array([codes.get(each or "", np.nan) for each in values])
            tables[f"class {classes}"] = _class_table(name, list(codes))
        planes[1, :, column] = np.where(np.isnan(values), NULL, values)
        known = values[~np.isnan(values)] if np.isfinite(values).any() else np.zeros(1)
        described.append(f"{column}:{name};{known.min():f};{known.max():f};2;{classes};0;0;0")
    depths = enumerate(scalars.get("Depth (m)", []))
    sections = {
        "description": ["SPECTRAL LIBRARY", "TSG  7.27 Dataset"],
        "structure": ["datatype = float", "dataheader = 0"],
        "coordinates": ["firstsample = 1", f"lastsample = {samples}", "firstband = 1", f"lastband = {bands}"],
        "dimensions": [f"samples = {samples}", "lines = 2", f"bands = {bands}", f"classes = {len(tables)}"],
        "platform": ["byteorder = 3", "fpcheck = -971227136"],
        "band headers": described,
        "sample headers": [
            f"{n}:{hole}_0001_{n + 1}  T=0001 L=1 P={n + 1} D={depth:f} H={hole}" for n, depth in depths
        ],
        **tables,
        "wavelength specs": [f"{wavelengths} nm"],
        "batch": ["commands = 0"],
    }
    text = "".join("\r\n".join([f"[{name}]", *lines, "\r\n"]) for name, lines in sections.items())
    file.write_bytes(text.encode("cp1252"))
    planes.tofile(file.with_suffix(".bip"))
    return file


def _class_table(name: str, classes: list[str]) -> list[str]:
    return [f"name = {name}", f"max = {len(classes)}", *(f"{code}:{each}" for code, each in enumerate(classes))]
