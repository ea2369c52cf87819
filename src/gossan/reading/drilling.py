"""Drillholes and their scans."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from gossan.config.drillholes import CoreScans, DrillholeTables
from gossan.reading import DrillholeData
from gossan.reading.files import fetched, notes, require, settings_of

if TYPE_CHECKING:
    import xarray as xr

TABLES = ("collars", "surveys", "assays", "lithology")


def read_holes(keys: dict[str, Any]) -> DrillholeData:
    import geopandas as gpd
    import polars as pl

    from gossan.features.drilling import desurvey
    from gossan.sources import drillholes
    from gossan.sources.drillholes.intake import Intake, open_holes

    paths = {table: {"path": keys[table]} for table in TABLES if isinstance(keys.get(table), str | Path)}
    settings = settings_of(DrillholeTables, "drillholes", keys | paths)
    with fetched(settings) as (inputs, folder):
        reading = drillholes.read(Intake("drillholes", settings, inputs.files, folder))
        require(reading.gate)
        holes = open_holes(folder)
        tops = gpd.points_from_xy(*holes.collars["x", "y", "z"].to_numpy().T, crs=holes.crs)
        collars = gpd.GeoDataFrame(holes.collars.to_pandas(), geometry=tops)
        stations = pl.read_ipc((folder / "stations.arrow").read_bytes())
        named = holes.collars["hole"].gather(stations["collar"])
        surveys = stations.select(named, "depth", "azimuth", "dip").to_pandas()
        assays, lithology = (desurvey(each.to_pandas(), collars, surveys) for each in (holes.assays, holes.lithology))
        assays.attrs["units"] = dict.fromkeys(holes.elements, "ppm")
        return DrillholeData(collars, surveys, assays, lithology, notes(folder, reading.facts))


def read_scans(keys: dict[str, Any]) -> "xr.Dataset":
    import xarray as xr

    from gossan.datasets.scans.archive import STORE
    from gossan.sources.core_scans import ScanReader, join_files

    settings = settings_of(CoreScans, "core_scans", keys)
    with fetched(settings) as (inputs, folder):
        binned = {}
        for number, (file, name) in enumerate(inputs.files(settings).items()):
            binned[file] = folder / str(number)
            binned[file].mkdir()
            ScanReader("core_scans", settings).read(file, name, binned[file])
        reading = join_files("core_scans", settings, inputs, binned, folder)
        require(reading.gate)
        scans = xr.open_zarr(folder / STORE, chunks=None).load().drop_encoding()
        return scans.assign_attrs(notes(folder, reading.facts | {"not_harvested": inputs.missed(settings)}))
