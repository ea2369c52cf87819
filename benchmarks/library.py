"""The library's calls beside Verde, Harmonica, PyKrige, pandas and aseg_gdf2: small and large, warm and with imports.

Each side is a script, which is timed in this process and then in a new one. Both must give the same kind of object,
so a peer that reads a table also makes its points. Times are CPU seconds on one thread.
Any arguments choose the rows whose names hold them.
"""

import gc
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1", POLARS_MAX_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import pandas as pd

CRS = "EPSG:28354"
ELEMENTS = ["Cu", "Pb", "Zn", "Ni", "Co", "Mo", "As", "Cr", "Ba", "V"]
REPEATS = 3
PATIENCE = 1.0  # seconds, after which a side is not run again
GRID = """
import numpy as np, xarray as xr
values = np.load("grid.npy")
axis = 4e5 + 100.0 * np.arange(len(values))
grid = xr.DataArray(values, {"northing": axis, "easting": axis})
"""
POINTS = """
import numpy as np
x, y, v = np.load("points.npy")
side = 100 * len(np.load("grid.npy", mmap_mode="r"))
axis = np.arange(50.0, side, 100)
"""
OUR_POINTS = f"""{POINTS}
import geopandas as gpd
from gossan import features
samples = gpd.GeoDataFrame({{"v": v}}, geometry=gpd.points_from_xy(x, y, crs="{CRS}"))
like = features.blank_grid((0, 0, side, side), 100, "{CRS}")
"""
PADDED = f"""{GRID}
import harmonica as hm, xrft
pad = dict.fromkeys(grid.dims, len(grid) // 3)
def filtered(how, *more):
    return xrft.unpad(how(xrft.pad(grid, pad), *more), pad)
"""
AS_POINTS = f"""
import geopandas as gpd
def located(table):
    return gpd.GeoDataFrame(table, geometry=gpd.points_from_xy(table.easting, table.northing, crs="{CRS}"))
"""
CENSORED = """
import pandas as pd
def assays(file):
    table = pd.read_csv(file, low_memory=False)
    for name in table.filter(like="_ppm").select_dtypes(exclude="number"):
        below = table[name].str.startswith("<")
        table[name] = pd.to_numeric(table[name].str.lstrip("<")) / (1 + below)
    return table
"""


class Side(NamedTuple):
    name: str
    setup: str  # imports and inputs
    call: str


class Case(NamedTuple):
    work: str
    ours: Side
    peer: Side
    values: Callable[[Any], np.ndarray] = np.asarray  # by which the answers are compared


class Size(NamedTuple):
    side: int  # of a grid, in cells
    points: int
    rows: int


SIZES = {"small": Size(100, 1000, 1000), "large": Size(1000, 20_000, 200_000)}


def cases(size: Size) -> Iterator[Case]:
    def ours(setup: str, call: str) -> Side:
        return Side("Gossan", setup, call)

    def inner(grid: Any) -> np.ndarray:
        return np.asarray(grid)[size.side // 10 : -size.side // 10, size.side // 10 : -size.side // 10]

    cells = f"{size.side}² cells"
    filtering = GRID + "from gossan import features"
    for work, own, theirs in (
        ("Upward continuation", "upward_continuation(grid, 300)", "filtered(hm.upward_continuation, 300)"),
        ("Tilt", "tilt(grid)", "-filtered(hm.tilt_angle)"),  # of the upward derivative
    ):
        peer = Side("Harmonica", PADDED, theirs)
        yield Case(f"{work}, {cells}", ours(filtering, f"features.{own}"), peer, inner)
    gridding = f"{size.points:,} points to {cells}"
    verde = POINTS + "import verde as vd"
    on_grid = ".fit((x, y), v).grid(coordinates=(axis, axis[::-1])).scalars"
    idw = ours(OUR_POINTS, "features.inverse_distance_weighting(samples, 'v', like)")
    yield Case(f"12 neighbours, {gridding}", idw, Side("Verde", verde, f"vd.KNeighbors(12){on_grid}"), inner)
    spline = ours(OUR_POINTS, "features.minimum_curvature(samples, 'v', like)")
    if size.points <= 2000:  # its matrix has the square of the points
        yield Case(f"Spline, {gridding}", spline, Side("Verde `Spline`", verde, f"vd.Spline(){on_grid}"), inner)
    yield Case(f"Spline, {gridding}", spline, Side("Verde `Cubic`", verde, f"vd.Cubic(){on_grid}"), inner)
    few = min(size.points, 3000)  # PyKrige holds the distance from every cell to every point
    near = f"\nnear = np.argsort(np.maximum(x, y))[:{few}]\nx, y, v = x[near], y[near], v[near]\n"
    near += f"side = {min(size.side, 300) * 100}\naxis = axis[axis < side]\n"
    kriged = ours(OUR_POINTS.replace(POINTS, POINTS + near), "features.ordinary_kriging(samples, 'v', like).estimate")
    call = (
        "OrdinaryKriging(x, y, v, 'spherical').execute('grid', axis, axis[::-1], backend='C', n_closest_points=16)[0]"
    )
    peer = Side("PyKrige", POINTS + near + "from pykrige import OrdinaryKriging", call)
    yield Case(f"Kriging, {few:,} points to {min(size.side, 300)}² cells", kriged, peer)
    reading = "import gossan"
    yield Case(
        f"Assays, {size.rows:,} rows of 10 elements",
        ours(reading, f"gossan.read_geochem('soils.csv', crs='{CRS}')"),
        Side("pandas", AS_POINTS + CENSORED, "located(assays('soils.csv'))"),
        lambda table: table.filter(regex="^Cu(_ppm)?$").to_numpy(),
    )
    yield Case(
        f"Flight lines as CSV, {size.rows:,} rows",
        ours(reading, f"gossan.read_survey('lines.csv', crs='{CRS}')"),
        Side("pandas", AS_POINTS + "import pandas as pd", "located(pd.read_csv('lines.csv'))"),
        lambda table: table["tmi"].to_numpy(),
    )
    yield Case(
        f"Flight lines as ASEG-GDF2, {size.rows:,} rows",
        ours(reading, f"gossan.read_survey('lines.dat', crs='{CRS}')"),
        Side("aseg_gdf2", AS_POINTS + "import aseg_gdf2", "located(aseg_gdf2.read('lines').df())"),
        lambda table: table["tmi"].to_numpy(),
    )


def write_inputs(size: Size) -> None:
    from scipy.ndimage import gaussian_filter, map_coordinates

    rng = np.random.default_rng(0)
    field = gaussian_filter(rng.standard_normal((size.side, size.side)), size.side / 25)
    field /= field.std()
    np.save("grid.npy", field - gaussian_filter(field, size.side / 15))
    x, y = rng.uniform(0, 100 * size.side, (2, size.points))
    np.save("points.npy", [x, y, map_coordinates(field, [y / 100, x / 100], mode="nearest")])
    row = np.arange(size.rows)
    places = {"easting": 4e5 + 200.0 * (row // 1000), "northing": 67e5 + 7.5 * (row % 1000)}
    soils = pd.DataFrame(places | {f"{each}_ppm": rng.lognormal(3, 1, size.rows).round(1) for each in ELEMENTS})
    for name in ("Cu_ppm", "Mo_ppm", "As_ppm"):
        soils[name] = soils[name].astype(str).where(soils[name] >= 5, "<5")
    soils.to_csv("soils.csv", index=False)
    channels = {name: rng.normal(500, 80, size.rows).round(2) for name in ("tmi", "radalt", "dem")}
    lines = pd.DataFrame({"line": 1000 + row // 1000} | places | channels)
    lines.to_csv("lines.csv", index=False)
    np.savetxt("lines.dat", lines, "%8d" + "%12.2f" * 5)
    fields = [f"DEFN {n} ST=RECD,RT=;{name}:{'F12.2' if n > 1 else 'I8'}" for n, name in enumerate(lines, 1)]
    Path("lines.dfn").write_text("\n".join(["DEFN ST=RECD,RT=COMM;RT:A4;COMMENTS:A76", *fields]) + ";END DEFN\n")


def warm(side: Side) -> tuple[Any, float]:
    """The answer, and the best time of a few calls after the first."""
    names: dict[str, Any] = {}
    exec(side.setup, names)
    answer = eval(side.call, names)
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < PATIENCE:
        gc.collect()
        start = time.process_time()
        eval(side.call, names)
        times.append(time.process_time() - start)
    return answer, min(times)


def cold(side: Side) -> float:
    """A whole process, with its imports."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-W", "ignore", "-c", f"{side.setup}\n{side.call}"], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report(case: Case) -> str:
    answer, seconds = warm(case.ours)
    peer = case.peer
    theirs, taken = warm(peer)
    both = pd.DataFrame({"ours": case.values(answer).ravel(), "theirs": case.values(theirs).ravel()})
    if not (agreement := both.corr().iloc[0, 1]) > 0.9:
        raise AssertionError(f"{case.work}: the answers of Gossan and {peer.name} correlate at {agreement:.2f}")
    figures = [f"{seconds:.2g} s", f"{taken:.2g} s", f"{taken / seconds:.1f}x"]
    own, other = map(cold, (case.ours, peer))
    figures += [f"{own:.2f} s", f"{other:.2f} s", f"{other / own:.1f}x"]
    return f"| {' | '.join([case.work, peer.name, *figures])} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Work | Peer | Gossan | Peer | Ratio | Gossan with imports | Peer with imports | Ratio |")
    for each in SIZES.values():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(each)
            for case in cases(each):
                if not sys.argv[1:] or any(words in case.work for words in sys.argv[1:]):
                    print(report(case), flush=True)
