"""The demo's drilling: a resource drill-out, scanned holes at each prospect, and shallow holes across the region.

Only some of the scanned core was assayed, so there is ore that only its minerals give away. The scans are small TSG
packages in the real format, with flat spectra.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gossan.datasets.demo.terrane import Ground, Terrane, cover, minerals, planted, prospects, scatter, surface
from gossan.datasets.scans.results import FEATURELESS, MASK, SLOTS, group_of, is_mineral, plain
from gossan.datasets.scans.tsg import HOLE, NULL

DRILL_OUT = "Prospect 1"
STEP = 0.5  # metres between a scan's samples
SAMPLE = 2  # metres in an assay
RUN = 20  # metres in a run of assays
STATIONS = 50  # metres between surveys
GOLD_LIMIT = 0.005

FIRST_COLUMN = 3  # TSG keeps the first columns for itself
Scalars = dict[str, np.ndarray | Sequence[str | None]]


class Hole(NamedTuple):
    name: str
    project: str
    place: np.ndarray
    length: int
    azimuth: float = 0
    dip: float = -90
    assayed: float = 0  # the share of its runs
    scanned: bool = False


def write_drilling(folder: Path, terrane: Terrane, rng: np.random.Generator) -> None:
    (folder := folder / "drilling").mkdir(exist_ok=True)
    tables: dict[str, list[pd.DataFrame]] = {"collars": [], "surveys": [], "assays": [], "lithology": []}
    for hole in list(_programme(terrane, rng)):
        collar = np.r_[hole.place, surface(hole.place[None])].round(1)
        depths = np.arange(STEP / 2, hole.length, STEP)
        survey = _survey(hole, rng)
        ground = planted(terrane, collar + _path(survey, depths))
        collars = pd.DataFrame(
            [[hole.project, *collar, hole.length]], columns=["Project", "Easting", "Northing", "RL", "Max_Depth"]
        )
        for rows, table in zip(
            [collars, survey, _assays(hole, ground, rng), _log(ground)], tables.values(), strict=True
        ):
            table.append(rows.set_axis([hole.name] * len(rows)))
        if hole.scanned:
            _scan(folder / "scans", hole, depths, ground, rng)
    for name, parts in tables.items():
        pd.concat([rows for rows in parts if len(rows)]).to_csv(folder / f"{name}.csv", index_label="Hole_ID")


def _programme(terrane: Terrane, rng: np.random.Generator) -> Iterator[Hole]:
    first, *others = prospects(terrane)
    for n, (across, up) in enumerate(np.ndindex(6, 6)):
        place = first + 80 * np.array([across - 1.5, up - 2.5]) + rng.normal(0, 6, 2)
        scanned = n % 7 == 0
        yield Hole(f"P01-{n + 1:02}", DRILL_OUT, place, 300, 270, -65, 0.5 if scanned else 1, scanned)
    for number, middle in enumerate(others, 2):
        for n, assayed in enumerate([0.8, 0.6, 0.5 * (number % 2)], 1):
            azimuth = rng.uniform(0, 360)
            place = middle - rng.uniform(110, 240) * np.array(
                [np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))]
            )
            yield Hole(f"P{number:02}-{n:02}", f"Prospect {number}", place, 220, azimuth, -60, assayed, scanned=True)
    for n, place in enumerate(scatter(rng, 120), 1):
        yield Hole(f"AC{n:03}", "Regional", place, int(cover(place[None])[0]) + 6)


def _survey(hole: Hole, rng: np.random.Generator) -> pd.DataFrame:
    """Inclined holes lift and wander. Vertical ones were never surveyed."""
    depths = np.arange(0, hole.length + 1, STATIONS) if hole.dip > -90 else np.zeros(0)
    azimuth = (hole.azimuth + rng.normal(0.5, 0.8, len(depths)).cumsum()) % 360
    dip = hole.dip + rng.normal(0.6, 0.4, len(depths)).cumsum()
    return pd.DataFrame({"Depth": depths, "Azimuth": azimuth, "Dip": dip}).round(1)


def _path(survey: pd.DataFrame, depths: np.ndarray) -> np.ndarray:
    """Offsets from the collar, by small steps."""
    if survey.empty:
        return depths[:, None] * [0, 0, -1]
    azimuth, dip = (
        np.interp(depths, survey["Depth"], np.unwrap(np.radians(survey[each]))) for each in ("Azimuth", "Dip")
    )
    steps = STEP * np.column_stack([np.cos(dip) * np.sin(azimuth), np.cos(dip) * np.cos(azimuth), np.sin(dip)])
    return steps.cumsum(axis=0) - steps / 2


def _log(ground: Ground) -> pd.DataFrame:
    contacts = np.r_[0, np.flatnonzero(ground.rock[1:] != ground.rock[:-1]) + 1, len(ground.rock)]
    return pd.DataFrame({"From": contacts[:-1] * STEP, "To": contacts[1:] * STEP, "Rock": ground.rock[contacts[:-1]]})


def _assays(hole: Hole, ground: Ground, rng: np.random.Generator) -> pd.DataFrame:
    if not hole.assayed:
        return pd.DataFrame()
    tops = np.arange(0, hole.length, SAMPLE)
    copper, gold = (
        grade.reshape(len(tops), -1).mean(axis=1) * rng.lognormal(0, error, len(tops))
        for grade, error in ((ground.copper, 0.15), (ground.gold, 0.3))
    )
    written = [f"<{GOLD_LIMIT}" if value < GOLD_LIMIT else f"{value:.3f}" for value in gold]
    table = pd.DataFrame({"From": tops, "To": tops + SAMPLE, "Cu_pct": (copper / 1e4).round(4), "Au_ppm": written})
    chosen = rng.random(hole.length // RUN + 1) < hole.assayed
    return table[chosen[tops // RUN] & (ground.rock[:: int(SAMPLE / STEP)] != "Cover")]


def _scan(folder: Path, hole: Hole, depths: np.ndarray, ground: Ground, rng: np.random.Generator) -> None:
    """Each hole reads a little differently, some core is masked, and a few holes were scanned before there was TIR."""
    swir, tir = (
        {name: amount * rng.lognormal(rng.normal(0, 0.15), 0.5, len(depths)) for name, amount in sensor.items()}
        for sensor in minerals(ground)
    )
    keep = (rng.random(len(depths)) > 0.03).astype(float)
    write_package(folder, hole.name, depths, swir, tir if rng.random() > 0.1 else None, keep=keep)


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
    samples = len(next(iter(scalars.values())))
    bands = FIRST_COLUMN + len(scalars)
    planes = np.full((2, samples, bands), 0.5, "<f4")
    described = ["0:Flags", "1:FeatExMethod", "2:NumFeats"]
    tables = {"class 0": _class_table("RockMarks", [])}
    for column, (name, values) in enumerate(scalars.items(), FIRST_COLUMN):
        classes = -1
        if not isinstance(values, np.ndarray):
            codes = {each: code for code, each in enumerate(sorted(filter(None, set(values))))}
            classes = len(tables)
            values = np.array([codes.get(each or "", np.nan) for each in values])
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
