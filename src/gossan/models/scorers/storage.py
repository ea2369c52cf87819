"""Keep a scorer in a folder as JSON and plain arrays, so that loading one runs no code of its author's."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gossan.models.stored import read_description, write_description
from gossan.models.trees import CompiledTrees

if TYPE_CHECKING:
    from gossan.models.scorers.base import Scorer

DESCRIPTION = "scorer.json"
KINDS = {  # The names are part of the format.
    "Trees": "scorers.tabular",
    "Forest": "scorers.tabular",
    "Linear": "scorers.tabular",
    "Kernels": "scorers.tabular",
    "Weights": "scorers.weights",
    "System": "scorers.system",
    "Standardised": "scorers.neutral",
    "Neutral": "scorers.neutral",
    "Joined": "scorers.joined",
    "Network": "scorers.network",
}


def save_scorer(scorer: Any, folder: Path) -> None:
    folder.mkdir(parents=True)
    plain = {}
    for each in fields(scorer):
        value = getattr(scorer, each.name)
        if isinstance(value, np.ndarray):
            np.save(folder / f"{each.name}.npy", value, allow_pickle=False)
        elif isinstance(value, CompiledTrees):
            value.save(folder / f"{each.name}.npz")
        elif is_dataclass(value):
            save_scorer(value, folder / each.name)
        else:
            plain[each.name] = value
    write_description(folder, {"kind": type(scorer).__name__, "values": plain}, DESCRIPTION)


def load_scorer(folder: Path) -> Scorer:
    """Read what `Scorer.save` wrote."""
    try:
        return _load(folder)
    except (OSError, EOFError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot read a model from {folder}: {error}") from error


def _load(folder: Path) -> Scorer:
    stored = read_description(folder, DESCRIPTION)
    kind, plain = getattr(import_module(f"gossan.models.{KINDS[stored['kind']]}"), stored["kind"]), stored["values"]
    return kind(**plain, **{each.name: _part(folder / each.name) for each in fields(kind) if each.name not in plain})


def _part(path: Path) -> Any:
    if path.is_dir():
        return _load(path)
    if path.with_suffix(".npz").exists():
        return CompiledTrees.load(path.with_suffix(".npz"))
    return np.load(path.with_suffix(".npy"), allow_pickle=False)
