"""How much of the step across the Tellus campaigns' boundaries levelling removes.

A step is the mean difference, in the logarithm of an element, between samples and their nearest neighbours
within 2 km in another campaign. Steps are pooled as a root mean square, weighted by the length of their
boundaries. Even perfectly levelled campaigns leave some, since neighbours differ by chance. That floor is each
step's standard error, with 5 km of boundary as one observation, and a clear step is over three times it.
"""

import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import gossan
from benchmarks.projects import REAL_DATA, run_gossan, write_project
from gossan.datasets.geochem.analytes import element_in, parse_header
from gossan.datasets.notation import unit_factor

TELLUS = REAL_DATA / "geochem-tellus"
NEAR, STRETCH, FEWEST = 2000, 5000, 30


def results() -> pd.DataFrame:
    """The files in long form, read here and not by Gossan's reader."""
    parts = []
    for file in sorted(TELLUS.glob("*.csv")):
        table = pd.read_csv(file).rename(columns={"EASTING": "Easting", "NORTHING": "Northing", "P2O": "P2O5"})
        campaign = table["YEAR"].astype(str) if "YEAR" in table else pd.Series(file.name, table.index)
        for column in table:
            if analyte := parse_header(column):
                element, share = element_in(analyte.formula)
                unit = analyte.unit or ("%" if share < 1 else "ppb" if element in ("Au", "Pt", "Pd") else "ppm")
                ppm = table[column].where(table[column] > 0) * share * unit_factor(unit)
                series = campaign + (f" | {analyte.formula}" if share < 1 else "")
                parts.append(table[["Easting", "Northing"]].assign(element=element, series=series, log=np.log(ppm)))
    return pd.concat(parts).dropna()


def steps(samples: pd.DataFrame, shifts: dict) -> pd.DataFrame:
    rows = []
    for element, own in samples.groupby("element"):
        shift = shifts[f"unstated {element}"]["shifts"]
        for (first, a), (second, b) in combinations(own.groupby("series"), 2):
            by = pd.concat([_differences(a, b), -_differences(b, a)])
            if len(by) >= 2 * FEWEST:
                chance = np.sqrt(((by - by.mean()).groupby(level=0).sum() ** 2).sum()) / len(by)
                rows.append((element, by.mean(), by.mean() + shift[first] - shift[second], chance, len(by)))
    return pd.DataFrame(rows, columns=["element", "before", "after", "chance", "pairs"])


def _differences(these: pd.DataFrame, those: pd.DataFrame) -> pd.Series:
    place = ["Easting", "Northing"]
    gap, nearest = KDTree(those[place]).query(these[place])
    stretch = (these[place].to_numpy() // STRETCH) @ [1, 1000]
    return pd.Series(these["log"].to_numpy() - those["log"].to_numpy()[nearest], stretch)[gap <= NEAR]


def main() -> None:
    if not TELLUS.is_dir():
        sys.exit(f"Levelling needs the Tellus stream sediments in {TELLUS}")
    grid = {"crs": "EPSG:29903", "cell": 1000, "area": [120_000, 90_000, 370_000, 465_000]}
    source = {"kind": "geochem", "path": str(TELLUS / "*.csv"), "crs": "EPSG:29903"}
    with tempfile.TemporaryDirectory() as scratch:
        run_gossan(write_project(Path(scratch), {"name": "tellus", "grid": grid, "sources": {"tellus": source}}))
        release = gossan.open_release(Path(scratch, "out"))
        found = steps(results(), release.manifest["sources"]["tellus"]["fit"]["elements"])
    for title, part in (("all", found), ("clear", found[found["before"].abs() > 3 * found["chance"]])):
        squares = part[["before", "after", "chance"]] ** 2
        before, after, chance = np.sqrt(np.average(squares, axis=0, weights=part["pairs"]))
        print(
            f"Tellus, {title} steps ({len(part)}): RMS {before:.3f} before and {after:.3f} after, "
            f"so {1 - after / before:.0%} removed (target 80%); chance alone gives {chance:.3f}"
        )


if __name__ == "__main__":
    main()
