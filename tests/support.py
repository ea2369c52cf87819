"""Small surveys in real formats, and ways to run them."""

import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from click.testing import CliRunner
from ruamel.yaml import YAML
from scipy.ndimage import gaussian_filter

from gossan.cli import main
from gossan.flows import pipeline

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_real_data = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="the real data are absent")

CRS = "EPSG:28354"
WEST, NORTH, CELL = 400_000, 6_700_000, 100
HEIGHT, WIDTH = 70, 90
EAST, SOUTH = WEST + WIDTH * CELL, NORTH - HEIGHT * CELL
TRANSFORM = rasterio.Affine(CELL, 0, WEST, 0, -CELL, NORTH)
AWKWARD = "it's [2024] {a} #1 *%20 é"  # a folder's name, which no library may take for a pattern or an address
PLACED = {"x": "x", "y": "y", "crs": CRS}


def field(seed, sigma=3, shape=(HEIGHT, WIDTH)):
    """A smooth random field of unit variance."""
    values = gaussian_filter(np.random.default_rng(seed).standard_normal(shape), sigma)
    return (values / values.std()).astype("f4")


def centres(rows, columns):
    return WEST + (np.asarray(columns) + 0.5) * CELL, NORTH - (np.asarray(rows) + 0.5) * CELL


def everywhere():
    """The coordinates of every cell's centre, as two grids."""
    return centres(*np.indices((HEIGHT, WIDTH)))


def command(*arguments, **options):
    """The installed command, in a process of its own."""
    line = [Path(sys.executable).with_name("gossan"), *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


class Survey:
    """A project on a 70 by 90 grid. Change `settings`, or add to `sources` and `jobs`, then run it."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.file, self.output = folder, folder / "gossan.yaml", folder / "out"
        self.grid = {"crs": CRS, "cell": CELL, "area": [WEST, SOUTH, EAST, NORTH]}
        self.sources, self.jobs = {}, {}
        self.settings = {"name": "test", "grid": self.grid, "sources": self.sources, "prospectivity": self.jobs}

    def raster(self, name, values, transform=TRANSFORM, crs=CRS, driver="GTiff", **profile):
        bands = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
        with rasterio.open(
            self.folder / name, "w", driver, *bands.shape[::-1], crs, transform, bands.dtype, **profile
        ) as out:
            out.write(bands)
        return name

    def vector(self, name, shapes, /, crs=CRS, **columns):
        gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs).to_file(self.folder / name)
        return name

    def table(self, name, /, **columns):
        pd.DataFrame(columns).to_csv(self.folder / name, index=False)
        return name

    def text(self, name, text, encoding="utf-8"):
        (self.folder / name).write_bytes(text.encode(encoding))
        return name

    def sites(self, name, rows, columns):
        x, y = centres(rows, columns)
        return {"path": self.table(name, x=x, y=y), **PLACED}

    def planted(self, deposits=40):
        """Add a `signal` whose highs hold the deposits, a `decoy`, and a job called `gold`."""
        signal = field(1)
        self.sources["signal"] = {"kind": "raster", "path": self.raster("signal.tif", signal)}
        self.sources["decoy"] = {"kind": "raster", "path": self.raster("decoy.tif", field(2))}
        highs = np.argwhere(signal > np.quantile(signal, 0.9))
        chosen = np.random.default_rng(0).permutation(highs)[:deposits]
        self.jobs["gold"] = {
            "deposits": self.sites("deposits.csv", *chosen.T),
            "model": {"trees": 60, "learning_rate": 0.1},
        }
        return self

    def save(self):
        YAML().dump(self.settings, self.file)
        return self.file

    def run(self, **options):
        return self.outcome(**options).release

    def outcome(self, **options):
        """Run untracked, in this process."""
        return pipeline.run(pipeline.Request(self.save(), **options))

    def cube(self, **sources):
        self.sources.update(sources)
        return self.run().cube.load()

    def cli(self, subcommand, *options):
        """A subcommand, in this process. An exception that would show a traceback fails the test."""
        return CliRunner().invoke(main, [subcommand, str(self.save()), *map(str, options)], catch_exceptions=False)

    def refusal(self, status=2, **sources):
        """The message of a run that must fail with this exit status and leave `latest` alone."""
        self.sources.update(sources)
        pointer = self.output / "latest.json"
        before = pointer.exists() and pointer.read_text()
        result = self.cli("run", "--untracked")
        assert result.exit_code == status, result.output
        assert (pointer.exists() and pointer.read_text()) == before
        return result.stderr.partition("Error: ")[2]


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def products(folder):
    """Its files, less the heading in which a page names its release."""
    return {
        file: content.partition(b"</header>")[2] if file.suffix == ".html" else content
        for file, content in contents(folder).items()
    }


def quarantine(release):
    return pd.read_csv(release.path / "quarantine.csv", keep_default_na=False, dtype={"value": str})


def writable(file):
    """A published file that a test is about to damage."""
    file.chmod(0o644)
    return file
