"""Tell what each file in a folder and its archives is, and join those of one layout."""

import glob
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np
import polars as pl
import shapely
from pyproj import CRS

from gossan.config.files import UNKNOWN, Location
from gossan.config.geochem import Geochem
from gossan.datasets import archives, files
from gossan.datasets.archives import LINK
from gossan.datasets.download_cache import DownloadCache
from gossan.datasets.files import COMPRESSED
from gossan.datasets.geochem.layout import ARCHIVES, AssayLayout, with_archive
from gossan.datasets.inputs import MAX_NESTING
from gossan.datasets.rasters import open_bands
from gossan.datasets.tables import READERS, Table, open_table, spreadsheet
from gossan.datasets.tables.geophysical import LAS_SUFFIX, open_las
from gossan.drafting import drilling
from gossan.drafting.found import LEFT_OUT, Bounds, Found
from gossan.errors import InputError, listing
from gossan.grid import Window
from gossan.sources.warp import pixel_metres
from gossan.store.files import files_under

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

MANY = 100  # files of one type in one folder
TRIED = 8  # of so many, which are opened first
MOST_NAMED = 20  # that are left out of one folder for one reason
LAND_USE = "habitat|heritage|indigenous|parks?|reserves?|roads?|states|tenements?|towns?|water"
# Tables of one layout differ in kind where their paths differ in these words.
DISTINGUISHING = re.compile(
    r"soil|stream|sediment|rock|chip|till|lake|laterite|calcrete|lag|water|plant|horizon|top|sub"
    rf"|(?:zone|mga|utm|z)[ _-]?\d+|{'|'.join(QUANTITIES.values())}"
)
SURVEYS = ("geochem", "survey")
Item = TypeVar("Item")


def inspect_file(path: str, file: Path, scratch: Path) -> list[Found]:
    """Each part that a file could play. One whose name does not say what it is may still be a raster."""
    suffix = (file.with_suffix("") if file.suffix.lower() in COMPRESSED else file).suffix.lower()
    if suffix == LAS_SUFFIX:  # a log has no coordinates, so it can only be a table of a hole
        return drilling.hole_tables(path, open_las(file, Geochem(kind="geochem", path=Location(path))), {})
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
        found.crs = CRS(band.crs)
        found.pixel = pixel_metres(band)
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
            len(assays := AssayLayout.of(table, assumed).assays) > 2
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
            x = table.column(table.settings.x)
            y = table.column(table.settings.y)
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
        AssayLayout.of(table, settings)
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


@dataclass(frozen=True)
class Container:
    """A folder, or an archive whose members are unpacked to `root` as they are needed."""

    prefix: str  # of its files' paths in the draft
    root: Path
    sizes: archives.Members
    cache: DownloadCache
    archive: Path | None = None
    depth: int = 0

    def fetch(self, names: list[PurePosixPath]) -> None:
        if self.archive:
            parts = {part: self.sizes[part] for part in files.with_listed_parts(names, self.sizes)}
            archives.extract(self.archive, self.prefix, parts, self.root, self.cache)


def inspect_folder(folder: Path, scratch: Path, start: Path) -> list[Found]:
    """What each file is, or why it is left out. `start` leads from the draft to the folder."""
    outputs = {pointer.parent for pointer in folder.rglob("latest.json")}
    own = (file for file in files_under(folder) if outputs.isdisjoint(file.parents) and file.is_file())
    sizes = {PurePosixPath(file.relative_to(folder).as_posix()): file.stat().st_size for file in own}
    found = list(_contents(Container("", folder.absolute(), sizes, DownloadCache(scratch / "copies"))))
    drilling.tell_by_cells(found)
    for each in found:
        if each.role == "source" and each.named(LAND_USE):
            each.leave_out("by its name, it is land use and not evidence")
    everything = list(dict.fromkeys(PurePosixPath(each.path) for each in found))
    return drilling.gather([*_joined(found, everything), *_sampled_areas(found, everything)], start)


def left_out(found: list[Found]) -> Iterator[str]:
    """Each path with its reason. A long run of files with one reason takes one line."""
    unused = [each for each in found if each.role == LEFT_OUT]
    for alike in _grouped(unused, lambda each: (each.reason, _kind(PurePosixPath(each.path)))):
        if len(alike) > MOST_NAMED:
            yield f"{_pattern([each.path for each in alike])} ({len(alike):,} files): {alike[0].reason}"
        else:
            for each in alike:
                layer = f", layer {each.settings['layer']}" if "layer" in each.settings else ""
                yield f"{each.path}{layer}: {each.reason}"


def _contents(container: Container) -> Iterator[Found]:
    listed = files.with_folders(name for name in container.sizes if not name.name.startswith((".", "~$")))
    names = files.datasets(listed)
    stems = {_stem(name) for name in names}
    strays = (name for name in listed if _stem(name) not in stems and not files.ARCINFO_TABLES.fullmatch(name.name))
    reasons = dict.fromkeys(strays, "it goes with a dataset that is not here")
    for name in names:
        if container.sizes.get(name) == LINK:
            reasons[name] = "it is a link"
        elif archives.PAPERWORK.fullmatch(name.name) or name.suffix.lower() in (*archives.PICTURES, ".yaml", ".yml"):
            reasons[name] = "it is a document or a picture, not data"
        elif name.suffix.lower() == ".tsg":
            reasons[name] = ""
    for name, reason in reasons.items():
        yield Found(f"{container.prefix}{name}", LEFT_OUT if reason else "scans", reason=reason)
    groups = _grouped((name for name in names if name not in reasons), _kind)
    container.fetch([name for group in groups for name in _tried(container, group)])
    for group in groups:
        yield from _alike(container, group)


def _alike(container: Container, names: list[PurePosixPath]) -> Iterator[Found]:
    """Where a few of very many files agree, they stand for the rest."""
    tried = {name: _inspected(container, name) for name in _tried(container, names)}
    rest = [name for name in names if name not in tried]
    sample = [each for own in tried.values() for each in own]
    yield from sample
    agree = len(sample) == len(tried) and len({each.layout for each in sample}) == 1
    # Each raster must be opened to tell tiles from bands.
    if rest and agree and sample[0].settings.get("kind") != "raster" and not archives.is_archive(names[0].name):
        reason = sample[0].reason and f"the {len(tried)} that were tried are of no use; the largest {sample[0].reason}"
        for each in sample:
            each.reason = reason
        for name in rest:
            path = f"{container.prefix}{name}"
            yield replace(sample[0], path=path, settings=copy(sample[0].settings))
    elif rest:
        container.fetch(rest)
        yield from (each for name in rest for each in _inspected(container, name))


def _tried(container: Container, names: list[PurePosixPath]) -> list[PurePosixPath]:
    if len(names) <= MANY:
        return names
    largest_first = sorted(names, key=lambda name: -container.sizes.get(name, 0))
    return [largest_first[n] for n in np.linspace(0, len(names) - 1, TRIED, dtype=int)]


def _inspected(container: Container, name: PurePosixPath) -> list[Found]:
    path = f"{container.prefix}{name}"
    file = container.root / name
    cache = container.cache
    try:
        if archives.is_archive(file.name):
            if container.depth == MAX_NESTING:
                raise InputError(path, f"is inside {MAX_NESTING} other archives", "")
            members = archives.members_of(file, path)
            inner = Container(f"{path}/", cache.folder(path), members, cache, file, container.depth + 1)
            return list(_contents(inner)) or [Found(path, LEFT_OUT, reason="is empty")]
        if container.archive:
            files.inner_sources(file, container.root, path)
        if archives.is_compressed(file):
            file = archives.decompress(dict.fromkeys(files.with_companions(file), path), [path], cache)
        (work := cache.folder(path, "work")).mkdir(parents=True)
        found = inspect_file(path, file, work) or [Found(path, LEFT_OUT, reason="holds nothing that Gossan reads")]
    except InputError as error:
        found = [Found(path, LEFT_OUT, reason=error.args[1])]
    for each in found:
        each.reason = each.reason.replace(f"{container.root}/", container.prefix)
    return found


def _joined(found: list[Found], everything: list[PurePosixPath]) -> Iterator[Found]:
    """Files of one layout as one, where a glob can match them and nothing else."""
    one_campaign = len({PurePosixPath(each.path).parent for each in found if each.role == "collars"}) == 1
    for alike in _grouped(found, lambda each: (each.layout, _subject(each, one_campaign))):
        boxes = [each.bounds for each in alike if each.bounds]
        is_raster = alike[0].settings.get("kind") == "raster"
        apart = alike[0].role == LEFT_OUT or (is_raster and len(set(boxes)) < len(boxes))
        if apart or not (joined := _as_one(alike, everything)):
            yield from alike
            continue
        notes = [f"{len(alike):,} files of one layout", joined.notes.get("path")]
        joined.notes["path"] = "; ".join(filter(None, notes))
        if is_raster:
            joined.guess("mosaic", True, "they are named alike, and lie in different places")
        yield joined


def _sampled_areas(found: list[Found], everything: list[PurePosixPath]) -> Iterator[Found]:
    """Surveys that are placed alike could be the area together, whatever else their columns are."""

    def placing(each: Found) -> Hashable:
        return each.crs, each.in_degrees, *(str(each.settings.get(key)).casefold() for key in ("x", "y", "layer"))

    surveys = (each for each in found if each.role == "source" and each.settings["kind"] in SURVEYS)
    for alike in _grouped(surveys, placing):
        if joined := _as_one(alike, everything):
            yield replace(joined, role="ground")


def _as_one(alike: list[Found], everything: list[PurePosixPath]) -> Found | None:
    paths = [each.path for each in alike]
    patterns = (_pattern(paths, narrow) for narrow in (False, True) if len(alike) > 1)
    wanted = set(map(PurePosixPath, paths))
    if not (pattern := next((each for each in patterns if set(files.choose(each, everything)) == wanted), None)):
        return None
    if len({bool(archives.split(path)[1]) for path in (pattern, *paths)}) > 1:  # only a named archive is looked into
        return None
    joined = replace(alike[0], path=pattern, notes=copy(alike[0].notes))
    if boxes := [each.bounds for each in alike if each.bounds]:
        joined.bounds = (*np.min(boxes, axis=0)[:2].tolist(), *np.max(boxes, axis=0)[2:].tolist())
    return joined


def _subject(found: Found, one_campaign: bool) -> Hashable:
    """What a path says of a file that its columns cannot: faults and dykes may well have one layout."""
    path = PurePosixPath(found.path.casefold())
    words = frozenset(DISTINGUISHING.findall(str(path)))
    if found.role == "scans":
        return bool(archives.split(found.path)[1])
    if found.role in drilling.ROLES:
        return words if found.role == "collars" else None, one_campaign or path.parent
    if found.settings.get("kind") in SURVEYS:
        return words, found.in_degrees
    return re.sub(r"\d+", "", path.name), None if found.crs else words


def _pattern(paths: list[str], narrow: bool = False) -> str:
    """A glob that matches these paths. A narrow one names the first letters in which they differ."""

    def part(names: Iterable[str]) -> str:
        distinct = sorted(set(names))
        start = os.path.commonprefix(distinct)  # noqa: RUF071
        if len(distinct) == 1:
            return glob.escape(start)
        end = os.path.commonprefix([name[len(start) :][::-1] for name in distinct])[::-1]  # noqa: RUF071
        middles = [name[len(start) : len(name) - len(end)] for name in distinct]
        letters = f"[{''.join(sorted({each[0] for each in middles}))}]" if narrow and all(middles) else ""
        return f"{glob.escape(start if letters else start.rstrip('0123456789'))}{letters}*{glob.escape(end)}"

    parts = [path.split("/") for path in paths]
    if len({len(each) for each in parts}) == 1:
        return "/".join(map(part, zip(*parts, strict=True)))
    return str(PurePosixPath(glob.escape(posixpath.commonpath(paths)), "**", part(each[-1] for each in parts)))


def _kind(name: PurePosixPath) -> Hashable:
    return re.sub(r"\d+", "", str(name.parent)), name.suffix.lower()


def _stem(name: PurePosixPath) -> Hashable:
    """What a dataset shares with the files that go with it."""
    return name.parent, re.split(r"\.|_tsg|_hires|_cras", name.name.casefold())[0]


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
