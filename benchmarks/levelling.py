"""What levelling does to the steps between the Tellus campaigns, on samples that it never saw.

Alternate squares of 10 km are taken out of the files, Gossan levels the rest, and its factors are applied to what was
taken out. Then the two sets change places. A step is the median difference, in the logarithm of an element, between
samples and their nearest neighbours within 3 km in another campaign. Steps are pooled as a root mean square, weighted
by their pairs. Neighbours differ by chance too. That floor is each step's standard error, with 5 km of boundary as
one observation, and a clear step is over three times it.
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
NEAR = 3000
STRETCH = 5000
SQUARE = 10_000
FEWEST = 20


def results(folder: Path) -> pd.DataFrame:
    """The files in long form, read here and not by Gossan's reader.

    A series is left out if a fifth of it is one substituted detection limit, since no factor can mend that.
    """
    parts = []
    for file in sorted(folder.glob("*.csv")):
        table = pd.read_csv(file).rename(columns={"EASTING": "Easting", "NORTHING": "Northing", "P2O": "P2O5"})
        campaign = table["YEAR"].astype(str) if "YEAR" in table else pd.Series(file.name, table.index)
        for column in table:
            if analyte := parse_header(column):
                element, share = element_in(analyte.formula)
                unit = analyte.unit or ("%" if share < 1 else "ppb" if element in ("Au", "Pt", "Pd") else "ppm")
                ppm = table[column].where(table[column] > 0) * share * unit_factor(unit)
                parts.append(table[["Easting", "Northing"]].assign(element=element, series=campaign, log=np.log(ppm)))
    found = pd.concat(parts, ignore_index=True).dropna()
    series = found.groupby(["element", "series"])["log"]
    return found[series.transform("quantile", 0.02) < series.transform("quantile", 0.2)]


def steps(samples: pd.DataFrame, shifts: dict) -> pd.DataFrame:
    rows = []
    for element, own in samples.groupby("element"):
        shift = shifts[f"unstated {element}"]["shifts"]
        for (first, a), (second, b) in combinations(own.groupby("series"), 2):
            by = pd.concat([_differences(a, b), -_differences(b, a)])
            if len(by) >= 2 * FEWEST:
                chance = np.sqrt(((by - by.mean()).groupby(level=0).sum() ** 2).sum()) / len(by)
                after = by.median() + shift.get(first, 0) - shift.get(second, 0)
                rows.append((element, by.median(), after, chance, len(by)))
    return pd.DataFrame(rows, columns=["element", "before", "after", "chance", "pairs"])


def _differences(these: pd.DataFrame, those: pd.DataFrame) -> pd.Series:
    place = ["Easting", "Northing"]
    gap, nearest = KDTree(those[place]).query(these[place])
    stretch = (these[place].to_numpy() // STRETCH) @ [1, 1000]
    return pd.Series(these["log"].to_numpy() - those["log"].to_numpy()[nearest], stretch)[gap <= NEAR]


def split(folder: Path, half: int) -> Path:
    folder.mkdir()
    for file in TELLUS.glob("*.csv"):
        table = pd.read_csv(file, dtype=str)
        x, y = (table.filter(regex=f"(?i)^{axis}$").squeeze().astype(float) for axis in ("easting", "northing"))
        table[(x // SQUARE + y // SQUARE) % 2 == half].to_csv(folder / file.name, index=False)
    return folder


def fitted(folder: Path) -> dict:
    grid = {"crs": "EPSG:29903", "cell": 2000, "area": [120_000, 90_000, 370_000, 466_000]}
    source = {"kind": "geochem", "path": "*.csv", "crs": "EPSG:29903", "derive": []}
    run_gossan(write_project(folder, {"name": "tellus", "grid": grid, "sources": {"tellus": source}}))
    return gossan.open_release(folder / "out").manifest["sources"]["tellus"]["fit"]["elements"]


def main() -> None:
    if not TELLUS.is_dir():
        sys.exit(f"Levelling needs the Tellus stream sediments in {TELLUS}")
    with tempfile.TemporaryDirectory() as scratch:
        halves = [split(Path(scratch, str(half)), half) for half in (0, 1)]
        found = pd.concat(steps(results(held), fitted(seen)) for seen, held in (halves, halves[::-1]))
    for title, part in (("all", found), ("clear", found[found["before"].abs() > 3 * found["chance"]])):
        squares = part[["before", "after", "chance"]] ** 2
        before, after, chance = np.sqrt(np.average(squares, axis=0, weights=part["pairs"]))
        worse = (part["after"].abs() > part["before"].abs() + 2 * part["chance"]).sum()
        print(
            f"Tellus, {title} held-out steps ({len(part)}): RMS {before:.3f} before and {after:.3f} after; "
            f"chance alone gives {chance:.3f}. {worse} grew by over twice their standard error"
        )


if __name__ == "__main__":
    main()
