"""A seeded synthetic survey, written in the formats and with the blemishes of a real one."""

from importlib.resources import files
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from pyproj import Transformer
from rasterio.features import shapes
from scipy.ndimage import gaussian_filter

from gossan.datasets.demo import drilling
from gossan.datasets.demo.terrane import (
    CRS,
    TRANSFORM,
    UNITS,
    Terrane,
    coordinates,
    invent,
    noise,
    scatter,
    value_at,
    wandering_lines,
    write_occurrences,
)
from gossan.errors import InputError, as_input_error

DEGREES = "EPSG:4283"


def write_demo(folder: Path) -> Path:
    """Write the survey and its project file, unless they are there already, and return the file."""
    file = folder / "gossan.yaml"
    template = (files(__name__) / "gossan.yaml").read_bytes()
    data = folder / "synthetic-survey"
    with as_input_error(folder, "Choose another folder for the demo.", OSError):
        if file.exists():
            if not data.is_dir():
                raise InputError(file, "belongs to another project", "Choose another folder for the demo.")
            return file
        data.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(1)
        terrane = invent(rng)
        for write in (_geophysics, _geology, _soils, _sites, drilling.write_drilling, write_occurrences):
            write(data, terrane, rng)
        file.write_bytes(template)
    return file


def _geophysics(folder: Path, terrane: Terrane, rng: np.random.Generator) -> None:
    def by_unit(values: list[float], blur: float) -> np.ndarray:
        return gaussian_filter(np.array(values, float)[terrane.units], blur)

    magnetics = by_unit([0, 20, 160, -10, 90], 3) + 70 * terrane.alteration + 45 * noise(rng, 6)
    _write_raster(folder / "magnetics.tif", {"TMI": magnetics})

    gravity = by_unit([0, 1, 5, 2, -9], 14) + 3 * noise(rng, 60)
    transform = rasterio.Affine(0.004, 0, 139.9, 0, -0.004, -29.8)
    east, south = np.meshgrid(139.902 + 0.004 * np.arange(200), -29.802 - 0.004 * np.arange(130))
    places = np.column_stack(Transformer.from_crs(DEGREES, CRS, always_xy=True).transform(east.ravel(), south.ravel()))
    _write_raster(folder / "gravity.tif", {"Bouguer": value_at(gravity, places).reshape(130, 200)}, DEGREES, transform)

    channels = {name: level * np.exp(0.3 * noise(rng, 8)) for name, level in (("K", 1.8), ("Th", 11), ("U", 2.4))}
    for channel in channels.values():
        channel[380:, :170] = -9999  # never flown, and the file does not say so
    _write_raster(folder / "radiometrics.tif", channels)


def _write_raster(
    file: Path, bands: dict[str, np.ndarray], crs: str = CRS, transform: rasterio.Affine = TRANSFORM
) -> None:
    values = np.array(list(bands.values()), np.float32)
    with rasterio.open(file, "w", "GTiff", *values.shape[::-1], crs, transform, "float32", compress="deflate") as out:
        out.write(values)
        out.descriptions = tuple(bands)


def _geology(folder: Path, terrane: Terrane, rng: np.random.Generator) -> None:
    outlines, codes = zip(*shapes(terrane.units, transform=TRANSFORM), strict=True)
    polygons = [shapely.geometry.shape(outline) for outline in outlines]
    gpd.GeoDataFrame({"unit": [UNITS[int(code)] for code in codes]}, geometry=polygons, crs=CRS).to_file(
        folder / "geology.gpkg"
    )
    gpd.GeoSeries(terrane.faults, crs=CRS).to_file(folder / "faults.shp")
    gpd.GeoSeries(wandering_lines(rng, list(rng.uniform(0, 180, 12))), crs=CRS).to_crs(4326).to_file(
        folder / "tracks.geojson"
    )
    pd.DataFrame(scatter(rng, 60).round(), columns=["easting", "northing"]).to_csv(folder / "springs.csv", index=False)
    corners = np.array([(10, 60), (200, 8), (630, 8), (630, 330), (520, 472), (10, 472)])
    gpd.GeoSeries([shapely.Polygon(coordinates(*corners.T))], crs=CRS).to_crs(4326).to_file(folder / "area.geojson")


def _soils(folder: Path, terrane: Terrane, rng: np.random.Generator) -> None:
    places = scatter(rng, 2500).round()
    table = pd.DataFrame(
        {"sample": [f"S{n:04}" for n in range(len(places))], "easting": places[:, 0], "northing": places[:, 1]}
    )
    # The background level, the halo's strength, and the detection limit.
    elements = {
        "Cu_ppm": (25, 0.7, 1),
        "Mo_ppm": (0.8, 0.6, 0.5),
        "Au_ppb": (1.2, 0.5, 1),
        "Zn_ppm": (60, 0, 2),
        "Ni_ppm": (20, 0, 1),
    }
    for column, (level, halo, limit) in elements.items():
        field = halo * np.log1p(2 * terrane.alteration) + 0.3 * noise(rng, 15)
        values = level * np.exp(value_at(field, places) + rng.normal(0, 0.35, len(places)))
        table[column] = [f"<{limit}" if value < limit else f"{value:.3g}" for value in values]
    table.loc[411, "northing"] = np.nan
    table.loc[1207, "Cu_ppm"] = "see notes"
    table.to_csv(folder / "soils.csv", index=False)


def _sites(folder: Path, terrane: Terrane, rng: np.random.Generator) -> None:
    holes = scatter(rng, 60)
    barren = holes[value_at(terrane.alteration, holes) < 0.05]
    places = np.concatenate([terrane.known_deposits, barren])
    longitude, latitude = Transformer.from_crs(CRS, DEGREES, always_xy=True).transform(*places.T)
    result = [*rng.choice(["Cu", "Cu;Au", "Cu;Mo"], len(terrane.known_deposits)), *["barren"] * len(barren)]
    sites = pd.DataFrame({"longitude": longitude.round(6), "latitude": latitude.round(6), "result": result})
    sites.index = [f"{'Hole' if each == 'barren' else 'Prospect'} {n}" for n, each in enumerate(result, 1)]
    sites.to_csv(folder / "sites.csv", index_label="name")
