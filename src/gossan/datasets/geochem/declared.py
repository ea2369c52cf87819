"""The archives and the vocabulary, which are kept as data."""

from dataclasses import replace

from gossan.config.geochem import Geochem
from gossan.datasets.packaged import packaged
from gossan.datasets.tables import Table
from gossan.datasets.tables.table import simplified
from gossan.errors import InputError, suggestion

VOCABULARY = packaged("geochem/vocabulary.yaml")
ARCHIVES = packaged("geochem/archives.yaml")


def recognise(table: Table) -> str | None:
    headers = {simplified(header) for header in table.headers.values() if header}
    for name, archive in ARCHIVES.items():
        signature = set(map(simplified, archive["signature"]))
        if signature == headers if archive.get("whole") else signature <= headers:
            return name
    return None


def with_archive(table: Table, settings: Geochem) -> tuple[Table, Geochem]:
    """A table and its settings, with an archive's defaults beneath those of the project file."""
    name = settings.archive or recognise(table) or "none"
    if name == "none":
        return table, settings
    if name not in ARCHIVES:
        raise InputError(table.file, f"'{name}' is not a known archive", suggestion(name, [*ARCHIVES, "none"]))
    defaults, stated = dict(ARCHIVES[name]["settings"]), settings.model_dump(exclude_unset=True)
    if stated.keys() & {"x", "y"} or table.geometry is not None:
        defaults = {key: value for key, value in defaults.items() if key not in ("x", "y", "crs")}
    # An extract of an archive need not have every one of its columns.
    present = {
        part: names
        for part, names in defaults.get("columns", {}).items()
        if all(map(table.find, names if isinstance(names, list) else [names]))
    }
    merged = defaults | stated | {"archive": name, "columns": present | stated.get("columns", {})}
    for key in ("rename", "units", "media"):
        merged[key] = {str(k): v for k, v in defaults.get(key, {}).items()} | stated.get(key, {})
    settings = Geochem.model_validate(merged)
    return replace(table, settings=settings), settings
