"""How one step of a job leaves a record for the next: as JSON, beside the arrays and tables that it holds."""

import dataclasses
import json
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import shapely
from pydantic import ConfigDict, TypeAdapter
from scipy import sparse

Note = TypeVar("Note")
FILE = ""  # the one key of an object that stands for a file; no name that a user gives is empty


def write_note(folder: Path, record: Any) -> None:
    """A folder holds one record of each class."""
    name = type(record).__name__
    numbers = count()

    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, np.generic):
            return value.item()
        return {FILE: _save(value, folder / f"{name}-{next(numbers)}").name}

    (folder / f"{name}.json").write_text(json.dumps([record], default=plain), encoding="utf-8")


def read_note(folder: Path, kind: type[Note]) -> Note:
    """Arrays are mapped, so a step pays only for what it reads."""
    text = (folder / f"{kind.__name__}.json").read_bytes()

    def restored(found: dict[str, Any]) -> Any:
        return _load(folder / found[FILE]) if [*found] == [FILE] else found

    return _adapter(kind).validate_python(json.loads(text, object_hook=restored))[0]


def _adapter(kind: Any) -> TypeAdapter[Any]:
    """Of a list, since pydantic takes no settings for a bare dataclass."""
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


def _save(value: Any, stem: Path) -> Path:
    if isinstance(value, pl.DataFrame):
        value.write_ipc(file := stem.with_suffix(".arrow"))
    elif sparse.issparse(value):
        sparse.save_npz(file := stem.with_suffix(".npz"), value, compressed=False)
    elif value.dtype == object:  # only geometries are
        pl.DataFrame({"shape": shapely.to_wkb(value).tolist()}).write_ipc(file := stem.with_suffix(".wkb"))
    else:
        np.save(file := stem.with_suffix(".npy"), value)
    return file


def _load(file: Path) -> Any:
    if file.suffix == ".npy":
        return np.asarray(np.load(file, mmap_mode="c"))  # writable, or numba would compile each kernel again
    if file.suffix == ".npz":
        return sparse.load_npz(file)
    table = pl.read_ipc(file.read_bytes())
    return shapely.from_wkb(np.array(table["shape"].to_list(), object)) if file.suffix == ".wkb" else table
