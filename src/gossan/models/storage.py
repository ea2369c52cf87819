"""How every model is kept: JSON with a format number, beside named arrays. Loading one runs no code of its author's."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = 1
DESCRIPTION = "model.json"


def write_description(folder: Path, values: Mapping[str, Any], name: str = DESCRIPTION) -> None:
    text = json.dumps({"format": FORMAT, **values}, indent=1, default=np.ndarray.tolist, allow_nan=False)
    (folder / name).write_text(text)


def read_description(folder: Path, name: str = DESCRIPTION) -> dict[str, Any]:
    values = json.loads((folder / name).read_bytes())
    check_format(values.pop("format"))
    return values


def write_arrays(file: Path, arrays: Mapping[str, np.ndarray], compressed: bool = False) -> None:
    """One .npz file, at exactly this path. Uncompressed, the same arrays give the same bytes."""
    with file.open("wb") as stream:
        (np.savez_compressed if compressed else np.savez)(stream, allow_pickle=False, **arrays)


def read_arrays(file: Path) -> dict[str, np.ndarray]:
    with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
        return dict(arrays)


def check_format(version: int) -> None:
    if version != FORMAT:
        raise ValueError(f"its format is version {version}, and this Gossan reads {FORMAT}")
