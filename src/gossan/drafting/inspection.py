"""Tell what a file is."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import shapely
from pyproj import CRS

from gossan.config.files import UNKNOWN
from gossan.config.geochem import Geochem
from gossan.config.locations import Location
from gossan.datasets.drillholes import las
from gossan.datasets.files import COMPRESSED
from gossan.datasets.geochem.declared import ARCHIVES, with_archive
from gossan.datasets.geochem.layout import Layout
from gossan.datasets.rasters import open_bands
from gossan.datasets.tables import READERS, Table, open_table, spreadsheet
from gossan.drafting import drilling
from gossan.drafting.found import Bounds, Found
from gossan.errors import InputError, listing
from gossan.grid import Window
from gossan.sources.warp import pixel_metres

RASTERS = (".tif", ".tiff", ".nc", ".grd", ".ers", ".gxf", ".asc", ".img", ".bil", ".jp2", ".vrt", ".zarr")
TABLES = (*READERS, ".dat")
FEW_POLYGONS = 3  # that a study area may have, however far apart
# Patterns for the words of a file's name, or of a header.
AREA = "area|aoi|boundary|clip|extent|frame|outline"
DERIVED = r"\dvd|agc|as|big.|cauchy|hg|pseudograv|residual|tilt|tz+|uc\d*|slope|shade"
QUANTITIES = {
    "magnetic_rtp": "v?rtp",
    "magnetic": "tmi|rmi|mag|magnetics?",
    "gravity": "grav|gravity|bouguer",
    "radiometrics": "radiometrics?",
    "elevation": "dem|dtm|elevation|srtm|topography",
    "cover_thickness": "cover|overburden",
}
CLASSES = "lith|litho|lithology|geology|strat|stratno|units?|class|classes"
UNIT_COLUMN = "unit|unitname|map_?symbol|lith.*|strat.*|rock.*|formation|.*type"
COORDINATES = (
    (r"(.*_)?(lon|long|lng|longitude)(_.*)?", r"(.*_)?(lat|latitude)(_.*)?"),
    (r"(.*_)?(east|easting)(_.*)?|(utm|mga).*e", r"(.*_)?(north|northing)(_.*)?|(utm|mga).*n"),
    (r"(.*_)?x(_?coord.*)?", r"(.*_)?y(_?coord.*)?"),
)


def inspect_file(path: str, file: Path, scratch: Path) -> list[Found]:
    """Each part that a file could play. One whose name does not say what it is may still be a raster."""
    suffix = (file.with_suffix("") if file.suffix.lower() in COMPRESSED else file).suffix.lower()
    if suffix == las.SUFFIX:
        return drilling.hole_tables(path, las.open_log(file, Geochem(kind="geochem", path=Location(path))), {})
    if suffix in RASTERS or (file.is_dir() and suffix not in TABLES):
        return [_raster(Found(path), file, scratch)]
    if suffix not in TABLES or suffix == ".dat":
        with suppress(InputError):
            return [_raster(Found(path), file, scratch)]
    if suffix not in TABLES:
        raise InputError(path, "is in no format that Gossan reads as a grid or a table", "")
    return _tables(path, file)


def _raster(found: Found, file: Path, scratch: Path) -> Found:
    found.settings["kind"] = "raster"
    try:
        band = open_bands(file, scratch, nodata=[])[0]
        found.crs, found.pixel = CRS(band.crs), pixel_metres(band)
    except InputError:
        band = open_bands(file, scratch, crs="EPSG:3857", nodata=[])[0]  # any will do, to read the pixels
        found.guess("crs", UNKNOWN, "the file states none")
    corners = np.array([[0, 0, 1], [band.width, 0, 1], [0, band.height, 1], [band.width, band.height, 1]])
    found.bounds = _bounds(*np.reshape(band.transform, (2, 3)) @ corners.T)
    middle = Window(band.height // 2, band.width // 2, 1, 1).padded(256).overlap(band.whole)
    if _holds_classes(band.read(middle), found.named(CLASSES), Path(f"{file}.vat.dbf").exists()):
        found.guess("categorical", True, "it holds a few whole numbers")
    elif not found.named(DERIVED) and (
        quantity := next((q for q, words in QUANTITIES.items() if found.named(words)), None)
    ):
        found.guess("quantity", quantity, "from its name")
    return found


def _holds_classes(pixels: np.ndarray, by_name: bool, has_table: bool) -> bool:
    """ArcGIS gives any raster of whole numbers a table. A quantity passes through its values in order."""
    values = np.unique(pixels[~np.isnan(pixels)])
    if (values % 1).any() or not (values > 0).any() or len(values) > (255 if by_name or has_table else 12):
        return False
    steps = np.abs(np.diff(np.where(np.isnan(pixels), np.nan, np.searchsorted(values, pixels))))
    in_order = len(values) > 4 and (steps > max(len(values) // 20, 1)).sum() < 0.1 * (steps > 0).sum()
    return by_name or not in_order


def _tables(path: str, file: Path) -> list[Found]:
    layers: list[str | None] = [None]
    if file.suffix.lower() in (".gpkg", ".gdb", ".kml", ".kmz"):
        import geopandas

        with suppress(RuntimeError):  # opening it as a table says what is wrong
            names = list(geopandas.list_layers(file)["name"])
            layers = names if len(names) > 1 else layers
    elif file.suffix.lower() in spreadsheet.SUFFIXES:
        import fastexcel

        with suppress(fastexcel.FastExcelError):
            names = fastexcel.read_excel(file).sheet_names
            layers = [*names] if len(names) > 1 else layers
    return [each for layer in layers for each in _layer(path, file, layer)]


def _layer(path: str, file: Path, layer: str | None) -> list[Found]:
    named = {"layer": layer} if layer else {}
    found = Found(path, settings=dict(named))
    in_holes = []
    try:
        found.table = table = open_table(file, Geochem(kind="geochem", path=Location(path), layer=layer))
        in_holes = drilling.hole_tables(path, table, named)
        # Assays with coordinates of their own can be gridded as they are.
        if in_holes and not (in_holes[0].role == "assays" and drilling.is_placed(table)):
            return in_holes
        _table(found, table)
    except InputError as error:
        found.leave_out(error.args[1])
    return [found, *in_holes[:1]]


def _table(found: Found, table: Table) -> Found:
    assert isinstance(table.settings, Geochem)
    table, settings = with_archive(table, table.settings)
    dimension = _locate(found, table)
    if settings.crs or table.crs:
        found.crs = CRS(settings.crs or table.crs)
    else:
        datum = ARCHIVES.get(settings.archive or "", {}).get("datum")
        found.guess(
            "crs", UNKNOWN, f"the file states none, but its publisher uses {datum}" if datum else "the file states none"
        )
    if dimension:
        found.settings["kind"] = ("lines", "polygons")[dimension - 1]
        return _polygons(found, table) if dimension == 2 else found
    with suppress(InputError):
        assumed = settings.model_copy(update={"unit": settings.unit or "ppm"})
        if (
            len(assays := Layout.of(table, assumed).assays) > 2
            or not assays[0].analyte
            or not found.named("deposits?|occurrences?|mines")
        ):
            return _geochem(found, table, settings)
    if (
        table.file.suffix.lower() == ".dat"
        or table.find("flight_line", "line", "station")
        or found.named("|".join(QUANTITIES.values()))
    ):
        found.guess("kind", "survey", "add 'column' to choose what is gridded")
        return found
    return _deposits(found, table)


def _locate(found: Found, table: Table) -> int:
    """Note where a table's rows lie, and return the dimension of its shapes."""
    if table.geometry is not None:
        if (dimension := int(shapely.get_dimensions(table.geometry).max(initial=-1))) < 0:
            raise InputError(found.path, "has no shapes", "")
        found.bounds = tuple(shapely.total_bounds(table.geometry))
        return dimension
    for patterns in COORDINATES:
        x, y = (_headed(table, pattern) for pattern in patterns)
        if table.settings.x and table.settings.y:
            x, y = table.column(table.settings.x), table.column(table.settings.y)
        if x and y:
            read = [pl.DataFrame({"x": table.numbers(b[x]), "y": table.numbers(b[y])}) for b in table.batches([x, y])]
            if len(places := np.concatenate([np.empty((0, 2)), *(each.drop_nulls().to_numpy() for each in read)])):
                found.bounds = _bounds(*np.quantile(places, [0.005, 0.995], axis=0).T)  # a stray row widens nothing
            if not table.settings.x:
                found.settings |= {"x": table.headers[x], "y": table.headers[y]}
            return 0
    raise InputError(found.path, "has no columns that look like coordinates", "")


def _headed(table: Table, pattern: str) -> str | None:
    words = {key: re.sub(r"\W+", "_", header.casefold()) for key, header in table.headers.items()}
    return next((key for key in words if re.fullmatch(pattern, words[key])), None)


def _polygons(found: Found, table: Table) -> Found:
    shapes = table.geometry[~shapely.is_missing(table.geometry)]  # type: ignore[index]
    found.is_map = shapely.area(shapes).sum() > shapely.convex_hull(shapely.geometrycollections(shapes)).area / 2
    varied = {header: table.head[key].n_unique() for key, header in table.headers.items()}
    choices = [header for header, count in varied.items() if count > 1 and re.fullmatch(UNIT_COLUMN, header.casefold())]
    if choices:
        choices.sort(key=lambda header: "name" not in header.casefold())
        others = f"; others are {listing(choices[1:], 5)}" if choices[1:] else ""
        found.guess("column", choices[0], f"it should name the units{others}")
    elif found.named(AREA) and not found.named(CLASSES) and (found.is_map or len(shapes) <= FEW_POLYGONS):
        found.role = "area"
    return found


def _geochem(found: Found, table: Table, settings: Geochem) -> Found:
    found.settings["kind"] = "geochem"
    if found.named("rocks?|chips?|drill.*|core|downhole"):
        found.guess("targeted", True, "by its name, these samples were taken on known prospects")
    try:
        Layout.of(table, settings)
    except InputError as error:
        found.guess("unit", UNKNOWN, f"the file {error.args[1]}")
    return found


def _deposits(found: Found, table: Table) -> Found:
    """Points of unknown meaning are taken for deposits, since deposits taken for evidence would flatter a model."""
    found.role = "deposits"
    found.notes["path"] = "if these are evidence and not deposits, move them to 'sources' with 'kind: points'"
    if (label := table.find("deposit", "label", "target", "class")) and set(table.numbers(table.head[label])) <= {0, 1}:
        found.guess("where", {table.headers[label]: 1}, "this column holds ones and zeros")
    return found


def _bounds(x: np.ndarray, y: np.ndarray) -> Bounds:
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())
