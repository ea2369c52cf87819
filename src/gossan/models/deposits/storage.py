"""A fitted classifier as JSON and plain arrays."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from gossan.models.deposits.classifier import DepositClassifier
from gossan.models.deposits.guard import Guard
from gossan.models.deposits.panel import MEMBERS, Calibration, Panel
from gossan.models.deposits.records import Features
from gossan.models.stored import read_arrays, read_description, write_arrays, write_description

ARRAYS = "classifier.npz"


def save(classifier: DepositClassifier, folder: Path) -> None:
    panel, counts = classifier.panel_, dict(zip(classifier.classes_.tolist(), classifier.counts_.tolist(), strict=True))
    parts: list[Any] = [panel.features, panel.guard, classifier.calibration_, *panel.members]
    arrays = {f"{type(part).__name__}.{each.name}": getattr(part, each.name) for part in parts for each in fields(part)}
    write_arrays(folder / ARRAYS, arrays, compressed=True)
    write_description(folder, {"settings": classifier.get_params(), "types": counts})


def load(folder: Path) -> DepositClassifier:
    about, arrays = read_description(folder), read_arrays(folder / ARRAYS)

    def part(kind: Any) -> Any:
        return kind(*(arrays[f"{kind.__name__}.{each.name}"] for each in fields(kind)))

    classifier, types = DepositClassifier(**about["settings"]), about["types"]
    classifier.classes_, classifier.counts_ = np.array(list(types)), np.array(list(types.values()))
    members = tuple(map(part, MEMBERS[classifier.model]))
    classifier.panel_ = Panel(part(Features), members, part(Guard), np.ones(len(types), bool))
    classifier.calibration_ = part(Calibration)
    return classifier
