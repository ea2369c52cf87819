"""From a path in the project file to the files that it stands for."""

import glob
import os
from pathlib import Path
from xml.etree import ElementTree

from gossan.errors import InputError, blaming, suggestion
from gossan.store.files import files_under

# These change what a file means, and are never data themselves.
SIDECARS = (
    ".aux.xml", ".cpg", ".dbf", ".hdr", ".jgw", ".msk", ".pgw", ".prj", ".shx", ".tfw", ".tifw", ".wld",
)  # fmt: skip
CLUTTER = (".gi", ".lock", ".ovr", ".qix", ".qmd", ".qml", ".sbn", ".sbx", ".xml")


def find(path: str, folder: Path) -> list[Path]:
    """The file that `path` names, or those that it matches."""
    exact = Path(os.path.normpath(folder / os.path.expanduser(path.replace("\\", "/"))))  # noqa: PTH111
    if exact.exists():
        return [exact]
    matches = glob.glob(path.replace("\\", "/"), root_dir=folder, recursive=True)  # noqa: PTH207
    files = [Path(os.path.normpath(folder / match)) for match in sorted(matches)]
    if found := [file for file in files if is_data(file)]:
        return found
    if exact.parent.is_dir() and (neighbours := sorted(n.name for n in exact.parent.iterdir() if is_data(n))):
        raise InputError(exact, "no such file", suggestion(exact.name, neighbours))
    raise InputError(exact, "no such file", "Paths are relative to the project file.")


def is_data(file: Path) -> bool:
    return not file.name.lower().endswith(SIDECARS + CLUTTER) and not file.name.startswith((".", "~$"))


def with_companions(file: Path) -> list[Path]:
    """Every file that reading this one may touch."""
    if file.is_dir():
        return files_under(file)
    suffixes = [*SIDECARS, *(suffix.upper() for suffix in SIDECARS)]
    beside = [Path(f"{base}{suffix}") for base in (file, file.with_suffix("")) for suffix in suffixes]
    if file.suffix.lower() == ".ers":  # only a header: the pixels are in the file with no suffix
        beside.append(file.with_suffix(""))
    if file.suffix.lower() == ".vrt":
        beside += [part for source in _vrt_sources(file) for part in with_companions(source)]
    return [file, *sorted({other for other in beside if other != file and other.is_file()})]


def _vrt_sources(file: Path) -> list[Path]:
    with blaming(file, "Make the VRT again.", ElementTree.ParseError):
        nodes = ElementTree.parse(file).iter()
    named = {node.text for node in nodes if node.tag in ("SourceFilename", "SourceDataset", "SrcDataSource")}
    sources = [Path(os.path.normpath(file.parent / name)) for name in named if name]
    return [source for source in sources if source != file and source.exists()]
