"""A fitted classifier as JSON and plain arrays."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gossan.models.deposits.classifier import DepositClassifier
from gossan.models.deposits.guard import Guard
from gossan.models.deposits.panel import MEMBERS, Calibration, Panel
from gossan.models.deposits.records import Features

FORMAT = 1
ABOUT, ARRAYS = "classifier.json", "classifier.npz"


def save(classifier: DepositClassifier, folder: Path) -> None:
    panel, counts = classifier.panel_, dict(zip(classifier.classes_.tolist(), classifier.counts_.tolist(), strict=True))
    parts: list[Any] = [panel.features, panel.guard, classifier.calibration_, *panel.members]
    arrays = {f"{type(part).__name__}.{each.name}": getattr(part, each.name) for part in parts for each in fields(part)}
    np.savez_compressed(folder / ARRAYS, allow_pickle=False, **arrays)
    about = {"format": FORMAT, "settings": classifier.get_params(), "types": counts}
    (folder / ABOUT).write_text(json.dumps(about, indent=1), encoding="utf-8")


def load(folder: Path) -> DepositClassifier:
    about = json.loads((folder / ABOUT).read_bytes())
    if about["format"] != FORMAT:
        raise ValueError(f"{folder} holds a model of format {about['format']}, and this version reads {FORMAT}")
    classifier, types = DepositClassifier(**about["settings"]), about["types"]
    classifier.classes_, classifier.counts_ = np.array(list(types)), np.array(list(types.values()))
    with np.load(folder / ARRAYS) as arrays:

        def part(kind: Any) -> Any:
            return kind(*(arrays[f"{kind.__name__}.{each.name}"] for each in fields(kind)))

        members = tuple(map(part, MEMBERS[classifier.model]))
        classifier.panel_ = Panel(part(Features), members, part(Guard), np.ones(len(types), bool))
        classifier.calibration_ = part(Calibration)
    return classifier
