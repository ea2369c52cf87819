"""The names of a raster's classes, from its attribute table or its list of categories."""

import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import rasterio
import rasterio.shutil

from gossan.errors import InputError

NAME_COLUMN = re.compile(r"name|class|unit|lith|rock|label|legend", re.IGNORECASE)
NUMBER_OR_COLOUR = re.compile(r"[-+\d.,eE ]*|#[0-9a-fA-F]{6,8}")


def class_names(file: Path, raster: rasterio.DatasetReader, band: int) -> dict[float, str]:
    """By pixel value. They come from the text column that tells most classes apart, and no two are the same."""
    table = _arcgis_table(file) or _gdal_table(raster, band)
    values = table.pop("value", [])
    texts = {header: cells for header, cells in table.items() if not all(map(NUMBER_OR_COLOUR.fullmatch, cells))}
    if not (values and texts):
        return {}
    names = texts[max(texts, key=lambda header: (len(set(texts[header])), bool(NAME_COLUMN.search(header))))]
    uses = Counter(names)
    named = {float(value): name for value, name in zip(values, names, strict=True) if name}
    return {value: name if uses[name] == 1 else f"{name} ({value:.10g})" for value, name in named.items()}


def _arcgis_table(file: Path) -> dict[str, list[str]]:
    sidecar = next(filter(Path.is_file, (Path(f"{file}{suffix}") for suffix in (".vat.dbf", ".VAT.DBF"))), None)
    if not sidecar:
        return {}
    import pyogrio

    try:
        table = pyogrio.read_dataframe(sidecar, read_geometry=False).fillna("").astype(str)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(sidecar, "cannot be read", "Build the attribute table again, or remove it.") from error
    return {header.lower(): [cell.strip() for cell in table[header]] for header in table}


def _gdal_table(raster: rasterio.DatasetReader, band: int) -> dict[str, list[str]]:
    """Rasterio has no call for attribute tables, but GDAL writes them into a VRT."""
    with rasterio.MemoryFile(ext=".vrt") as memory:
        rasterio.shutil.copy(raster, memory.name, driver="VRT")
        own = ElementTree.fromstring(memory.read().decode(errors="replace")).findall("VRTRasterBand")[band - 1]
    if (table := own.find("GDALRasterAttributeTable")) is None:
        names = [(each.text or "").strip() for each in own.iter("Category")]
        return {"value": [str(n) for n in range(len(names))], "name": names}
    rows = [[(cell.text or "").strip() for cell in row] for row in table.iter("Row")]
    first = float(table.get("Row0Min", 0))
    columns = {"value": [str(first + n * float(table.get("BinSize", 1))) for n in range(len(rows))]}
    for n, column in enumerate(table.iter("FieldDefn")):
        is_value = column.findtext("Usage") == "5"  # GDAL's GFU_MinMax
        columns["value" if is_value else column.findtext("Name", "").lower()] = [row[n] for row in rows]
    return columns
