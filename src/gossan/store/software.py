"""The version of a step: a digest of the code that it runs and of the libraries which that code imports.

It is read from the source itself, so that nobody can forget to raise it, and without importing anything.
"""

import platform
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import gossan
from gossan.store.files import files_under
from gossan.store.fingerprints import digest, fingerprint

PACKAGE = Path(gossan.__file__).parent
IMPORT = re.compile(r"^ *(?:from ([\w.]+) import (\([^)]*\)|.+)|import ([\w.]+))", re.MULTILINE)
# A module that is imported by name. Where the name is still to be filled in, it is any in that package.
NAMED = re.compile(r'"(gossan(?:\.\w+)+)(\.\{)?')
DISTRIBUTIONS = {"PIL": "pillow", "ruamel": "ruamel.yaml", "skimage": "scikit-image", "sklearn": "scikit-learn"}
SCHEDULERS = frozenset({"dask", "distributed", "filelock", "prefect", "tqdm"})  # which change no result
RECORDED = (
    "dask", "geopandas", "great-expectations", "lightgbm", "numba", "numcodecs", "numpy", "polars", "prefect",
    "pyarrow", "pyogrio", "pyproj", "rasterio", "scikit-learn", "scipy", "shapely", "torch", "xarray", "zarr",
)  # fmt: skip


class Dependencies(NamedTuple):
    files: frozenset[Path]
    libraries: frozenset[str]


@cache
def software(*modules: str) -> str:
    """The version of the code in these modules, and in all that they import."""
    files, libraries = dependencies(*modules)
    installed = {name: _installed(name) for name in libraries}
    return fingerprint([_digest(file) for file in sorted(files)], installed, platform.python_version())


def dependencies(*modules: str) -> Dependencies:
    files = {_files_of(module)[0] for module in modules}
    libraries: set[str] = set()
    unread = list(files)
    while unread:
        direct = _direct_dependencies(unread.pop())
        unread += direct.files - files
        files |= direct.files
        libraries |= direct.libraries
    return Dependencies(frozenset(files), frozenset(libraries - SCHEDULERS))


def versions() -> dict[str, str]:
    """What a manifest records of the installation."""
    libraries = {name: _installed(name) for name in RECORDED}
    return {"gossan": gossan.__version__, "python": platform.python_version(), **libraries}


@cache
def _direct_dependencies(file: Path) -> Dependencies:
    if file.suffix != ".py":
        return Dependencies(frozenset(), frozenset())
    source = file.read_text(encoding="utf-8")
    files = {each for name, data in _data_in(file.parent).items() if not name or name in source for each in data}
    libraries = set()
    for origin, members, whole in IMPORT.findall(source):
        top = (origin or whole).partition(".")[0]
        if top == "gossan":
            for member in re.findall(r"(?<!as )\b\w+", members) or [""]:
                files.update(_files_of(f"{origin}.{member}") or _files_of(origin or whole))
        elif top not in sys.stdlib_module_names:
            libraries.add(DISTRIBUTIONS.get(top, top))
    for module, unfinished in NAMED.findall(source):
        files.update(_place(module).rglob("*.py") if unfinished else _files_of(module))
    # The front door imports everything, and those below it take only its version.
    return Dependencies(frozenset(files - {PACKAGE / "__init__.py"}), frozenset(libraries))


@cache
def _files_of(module: str) -> list[Path]:
    place = _place(module)
    return [file for file in (place / "__init__.py", Path(f"{place}.py")) if file.is_file()][:1]


def _place(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:])


@cache
def _data_in(package: Path) -> dict[str, list[Path]]:
    """Tables count for every module beside them. A folder, of templates say, counts for those that name it."""
    entries = [entry for entry in package.iterdir() if entry.suffix != ".py" and entry.name != "__pycache__"]
    folders = [entry for entry in entries if entry.is_dir() and not (entry / "__init__.py").exists()]
    return {"": [entry for entry in entries if entry.is_file()]} | {each.name: files_under(each) for each in folders}


@cache
def _digest(file: Path) -> str:
    return digest(file.read_bytes())


@cache
def _installed(library: str) -> str:
    with suppress(PackageNotFoundError):
        return version(library)
    return ""
