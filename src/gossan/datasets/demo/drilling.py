"""The demo's drilling: a resource drill-out, scanned holes at each prospect, and shallow holes across the region.

Only some of the scanned core was assayed, so there is ore that only its minerals give away.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gossan.datasets.demo.porphyry import Ground, cover, minerals, planted, prospects, surface
from gossan.datasets.demo.terrane import Terrane, scatter
from gossan.datasets.demo.tsg import write_package

DRILL_OUT = "Prospect 1"
STEP = 0.5  # metres between a scan's samples
SAMPLE, RUN, STATIONS = 2, 20, 50  # metres in an assay, in a run of assays, and between surveys
GOLD_LIMIT = 0.005


class Hole(NamedTuple):
    name: str
    project: str
    place: np.ndarray
    length: int
    azimuth: float = 0
    dip: float = -90
    assayed: float = 0  # the share of its runs
    scanned: bool = False


def write(folder: Path, terrane: Terrane, rng: np.random.Generator) -> None:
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
