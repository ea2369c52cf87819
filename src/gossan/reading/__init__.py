"""Read any archive that a project can name, without a project, into GeoPandas or xarray.

The readers and their rules are the pipeline's own. Each loads only the libraries that its kind of file needs.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd
    import xarray as xr

Place = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class DrillholeData:
    """Drillholes in metres, in one projected CRS, with no overlaps. Every table has a column `hole`.

    Attributes
    ----------
    collars : GeoDataFrame
        With `z`, `length`, and a point in three dimensions.
    surveys : DataFrame
        With `depth`, `azimuth` in degrees from the grid's north, and `dip` in degrees, negative downwards.
    assays : GeoDataFrame
        With `depth_from`, `depth_to`, ppm of each element, and a point at the interval's middle.
    lithology : GeoDataFrame
        The same, with `rock`.
    """

    collars: gpd.GeoDataFrame
    surveys: pd.DataFrame
    assays: gpd.GeoDataFrame
    lithology: gpd.GeoDataFrame
    attrs: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        tables = ", ".join(f"{len(table):,} {name}" for name, table in vars(self).items() if name != "attrs")
        return f"<DrillholeData: {tables}>"


def read_raster(path: Place, **keys: Any) -> xr.DataArray | xr.Dataset:
    """Read a grid or an image: whatever GDAL opens, Geosoft and GXF grids, netCDF and Zarr.

    Parameters
    ----------
    path : str or path
        A file, a glob, a member of an archive, or a URL.
    **keys
        Those of a `raster` source, such as `crs`, `nodata`, `variable`, `categorical` and `mosaic`.

    Returns
    -------
    DataArray or Dataset
        A `Dataset` if there are several layers. The values are float32, in memory, in the file's own unit and on its
        own cells, with NaN for gaps, declared or not. The CRS is under `.rio`. A mosaic has its finest file's cells.

    Examples
    --------
    >>> import gossan
    >>> from pathlib import Path
    >>> _ = Path("tmi.asc").write_text("ncols 2\\nnrows 2\\nxllcorner 0\\nyllcorner 0\\ncellsize 5\\n1 2\\n3 -99999\\n")
    >>> tmi = gossan.read_raster("tmi.asc", crs="EPSG:28354")
    >>> tmi.values.tolist(), gossan.assumed(tmi)["files"][0]["found_codes"]
    ([[1.0, 2.0], [3.0, nan]], [-99999.0])
    """
    from gossan.reading import rasters

    return rasters.read({"path": path, **keys})


def read_geochem(path: Place, *, keep: list[str] | None = None, **keys: Any) -> gpd.GeoDataFrame:
    """Read a wide or long table of assays, with its units, oxides, detection limits and re-assays resolved.

    Parameters
    ----------
    path : str or path
        A file, a glob, a member of an archive, or a URL.
    keep : list of str, optional
        Other columns to carry along, as text.
    **keys
        Those of a `geochem` source, such as `crs`, `x`, `y`, `unit`, `elements`, `methods` and `where`.

    Returns
    -------
    GeoDataFrame
        A row for each sample, in the first file's CRS, with its `medium` and `campaign`, and its `sample`, `hole` and
        `depth_from` as written, where the table has them. Each element has a column in ppm, such as `Cu`, and
        `Cu_censored`, which is true beyond a limit of detection. A result below its limit is given half of it, or what
        finer analyses found there if that is less. Of several methods, the preferred one stands. Nothing is levelled.

    Examples
    --------
    >>> import gossan
    >>> from pathlib import Path
    >>> _ = Path("soils.csv").write_text("lon,lat,Cu_pct,Au_ppb\\n140.1,-30.1,0.25,<2\\n140.2,-30.1,0.5,30\\n")
    >>> gossan.read_geochem("soils.csv", crs="EPSG:4283")[["Cu", "Au", "Au_censored"]]
           Cu     Au  Au_censored
    0  2500.0  0.001         True
    1  5000.0  0.030        False
    """
    from gossan.reading import geochem

    return geochem.read({"path": path, **keys}, keep or [])


def read_survey(path: Place, **keys: Any) -> gpd.GeoDataFrame:
    """Read flight lines or stations: ASEG-GDF2, Geosoft XYZ, or any table or vector file.

    Parameters
    ----------
    path : str or path
        A file, a glob, a member of an archive, or a URL.
    **keys
        Those of a `survey` source, such as `crs`, `x`, `y`, `line`, `nodata` and `where`. `column` chooses the
        columns to read. Default: all.

    Returns
    -------
    GeoDataFrame
        A row for each reading, tie lines included, in the first file's CRS. Numbers have NaN for gaps, and are in
        the file's own units, which are in `attrs["units"]`. The name of any line is in `line`.

    Examples
    --------
    >>> import gossan
    >>> from pathlib import Path
    >>> _ = Path("mag.csv").write_text("line,easting,northing,TMI\\n10,4e5,67e5,51.5\\n10,4e5,6700010,*\\n")
    >>> gossan.read_survey("mag.csv", crs="EPSG:28354")[["line", "TMI"]]
      line   TMI
    0   10  51.5
    1   10   NaN
    """
    from gossan.reading import surveys

    return surveys.read({"path": path, **keys})


def read_drillholes(collars: Place | dict[str, Any], **keys: Any) -> DrillholeData:
    """Read collars with their surveys, assays and logs, and desurvey them.

    Parameters
    ----------
    collars : str, path or dict
        The table of collars: its path, or its keys.
    **keys
        Those of a `drillholes` source, such as `crs`, `lengths` and `north`. `surveys`, `assays` and `lithology` are
        each a path, or that table's keys.

    Returns
    -------
    DrillholeData
        The four tables, in metres and ppm. One that was not given is empty.

    Examples
    --------
    >>> import gossan
    >>> from pathlib import Path
    >>> _ = Path("collars.csv").write_text("hole,easting,northing,rl,azimuth,dip\\nDD1,4e5,67e5,300,0,-90\\n")
    >>> _ = Path("assays.csv").write_text("hole,from,to,Cu_pct\\nDD1,10,12,1.5\\n")
    >>> holes = gossan.read_drillholes("collars.csv", assays="assays.csv", crs="EPSG:28354")
    >>> holes.assays["Cu"].tolist(), holes.assays.geometry.z.tolist()
    ([15000.0], [289.0])
    """
    from gossan.reading import drilling

    return drilling.read_holes({"collars": collars, **keys})


def read_core_scans(path: Place, **keys: Any) -> xr.Dataset:
    """Read mineral abundances down drillholes: TSG packages, tables of results, or an NVCL service.

    Parameters
    ----------
    path : str or path
        A file, a folder of packages, a glob, a member of an archive, or a URL.
    **keys
        Those of a `core_scans` source, such as `by`, `aliases`, `unit` and `nvcl`.

    Returns
    -------
    Dataset
        `abundance`, as fractions by one-metre `interval` and `mineral`, as a release has it. Each interval has its
        `hole` and `depth_from`, and each mineral its `sensor`.

    Examples
    --------
    >>> import gossan
    >>> from pathlib import Path
    >>> _ = Path("scans.csv").write_text("hole,from,to,Muscovite,Kaolinite\\nDD1,0,1,75,25\\nDD1,1,2,50,50\\n")
    >>> gossan.read_core_scans("scans.csv")["abundance"].sel(mineral="Muscovite").values.tolist()
    [0.75, 0.5]
    """
    from gossan.reading import drilling

    return drilling.read_scans({"path": path, **keys})


def quarantined(data: Any) -> pd.DataFrame:
    """The rows and cells that a reader set aside.

    Parameters
    ----------
    data
        What one of the `read_` functions gave.

    Returns
    -------
    DataFrame
        The `file`, `row`, `column`, `value` and `reason` of each.

    Examples
    --------
    >>> import gossan
    >>> from pathlib import Path
    >>> _ = Path("soils.csv").write_text("lon,lat,Cu_ppm\\n140.1,-30.1,25\\n140.2,-30.1,see notes\\n")
    >>> soils = gossan.read_geochem("soils.csv", crs="EPSG:4283", gate={"max_quarantined": 0.5})
    >>> gossan.quarantined(soils)[["column", "value", "reason"]]
       column      value                         reason
    0  Cu_ppm  see notes  not a result that can be read
    """
    from gossan.reading.files import quarantine_table

    return quarantine_table(_noted(data, "quarantined"))


def assumed(data: Any) -> dict[str, Any]:
    """What a reader understood of its files: which column it took for what, their units, and the codes of gaps.

    Parameters
    ----------
    data
        What one of the `read_` functions gave.

    Returns
    -------
    dict
        As a release's manifest has it for such a source. `rows` says what became of a table's rows.

    Examples
    --------
    >>> import gossan
    >>> from pathlib import Path
    >>> _ = Path("soils.csv").write_text("lon,lat,CuO_pct,Notes\\n140.1,-30.1,0.25,gossan\\n")
    >>> file = gossan.assumed(gossan.read_geochem("soils.csv", crs="EPSG:4283"))["files"][0]
    >>> file["coordinates"], file["unused"]
    (['lon', 'lat'], ['Notes'])
    """
    return json.loads(_noted(data, "assumed"))


def _noted(data: Any, key: str) -> str:
    if key not in getattr(data, "attrs", {}):
        raise ValueError("This is not what a reader gave, or it has since lost its `attrs`.")
    return data.attrs[key]
