"""What a newly trained model has learnt, and what its training data look like, layer by layer."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gossan.jobs.prospectivity.features import Cube, unit_name
from gossan.jobs.prospectivity.fitting import Fitted
from gossan.jobs.prospectivity.sampling import Training
from gossan.jobs.protocol import Job
from gossan.models import Scorer
from gossan.models.prospectivity.explanation import (
    explains_exactly,
    grouped,
    levels_of,
    partial_dependence,
    permutation_importance,
    summed_contributions,
)
from gossan.reports.pages import significant
from gossan.reports.pictures import SHADES
from gossan.store.layers import Layer
from gossan.store.workers import in_parallel

DETAILED, PAIRED, CLASSES = 16, 4, 12


class Effort(NamedTuple):
    explained: int  # rows of each kind
    compared: int  # deposits that a target may be likened to
    shuffled: int  # rows of each class, in each fold
    repeats: int
    averaged: int  # rows at each level of a dependence


FULL, SPARING = Effort(250, 2000, 300, 3, 100), Effort(40, 200, 60, 2, 16)


def understand(job: Job, cube: Cube, fitted: Fitted) -> tuple[dict[str, Any], np.ndarray]:
    """The account, whose layers run from the most relied on, and how much each input is relied on."""
    training, scorer = fitted.training, fitted.scorer
    effort = FULL if explains_exactly(scorer) else SPARING
    columns = grouped([feature.signal.layer for feature in training.sample.features])
    kinds = {"deposit": training.deposit, "barren": training.barren, "background": training.unlabelled}
    drawn = {kind: _some(rows, effort.explained) for kind, rows in kinds.items()}
    rows = np.concatenate([*drawn.values()])
    by_input = scorer.contributions(training.inputs(rows))
    parts = {name: by_input[:, own].sum(axis=1) for name, own in columns.items()}
    ranked = sorted(columns, key=lambda name: -np.abs(parts[name]).mean())
    values = _values(job, [cube.layers[name] for name in ranked], training.cells)
    importance = partial(_importance, fitted, effort)
    by_layer = importance({name: columns[name] for name in ranked[:DETAILED]})
    dependence = _Dependence(training, scorer, cube, columns, values, effort)
    layers = [{"name": name, **_scale(cube.layers[name], values[name], training)} for name in ranked]
    for layer, name in zip(layers[:DETAILED], ranked, strict=False):
        layer |= {"importance": by_layer.get(name), "dependence": dependence.on(name)}
        layer |= {"values": significant(values[name][rows]), "contributions": significant(parts[name])}
    numeric = [name for name in ranked[:DETAILED] if cube.layers[name].role != "classes"]
    correlations = pd.DataFrame({name: values[name][training.taught] for name in numeric}).rank().corr()
    deposits = _some(training.deposit, effort.compared)
    account = {
        "sources": importance(grouped([cube.layers[each.signal.layer].source for each in training.sample.features])),
        "layers": layers,
        "kinds": [kind for kind, own in drawn.items() for _ in own],
        "pairs": [dependence.on(one, other) for n, one in enumerate(ranked[:PAIRED]) for other in ranked[:n]],
        "correlations": {"layers": numeric, "matrix": significant(correlations.to_numpy())},
        "deposits": {
            "cells": training.cells[deposits].tolist(),
            "layers": list(columns),
            "contributions": significant(summed_contributions(scorer, training.inputs(deposits), columns).T),
        },
    }
    return account, np.abs(by_input).mean(axis=0)


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(rows))[:most])


def _values(job: Job, layers: list[Layer], cells: np.ndarray) -> dict[str, np.ndarray]:
    sample = partial(job.arrays.sample, cells=cells)
    values = in_parallel(job.workers, "layers", "layers", sample, [layer.array for layer in layers])
    return {layer.name: own for layer, own in zip(layers, values, strict=True)}


def _importance(fitted: Fitted, effort: Effort, groups: dict[str, np.ndarray]) -> dict[str, dict[str, float]]:
    training, folds = fitted.training, []
    for fold, scorer in zip(training.folds, fitted.fold_scorers, strict=False):
        rows = np.r_[*(_some(fold.test & kind, effort.shuffled) for kind in (training.deposit, negatives(training)))]
        folds.append((scorer.score, training.inputs(rows), training.deposit[rows]))
    return permutation_importance(folds, groups, effort.repeats)


def negatives(training: Training) -> np.ndarray:
    """The rows that deposits are told from."""
    return training.barren if training.settings.background == "barren" else training.unlabelled


def _scale(layer: Layer, values: np.ndarray, training: Training) -> dict[str, Any]:
    """How a layer's values are spread over the area: by quantiles, or by its commonest classes."""
    known = values[~np.isnan(values) & (training.unlabelled | ~training.unlabelled.any())]
    if layer.role != "classes":
        return {"quantiles": np.quantile(known if len(known) else [0], np.linspace(0, 1, SHADES + 1)).tolist()}
    codes, counts = np.unique(known, return_counts=True)
    classes: list[dict[str, Any]] = [
        {"name": unit_name(layer, code), "area": float(count / len(known))}
        | {kind: int((values[rows] == code).sum()) for kind, rows in _sites(training).items()}
        for code, count in zip(codes, counts, strict=True)
    ]
    totals = {kind: int((rows & ~np.isnan(values)).sum()) for kind, rows in _sites(training).items()}
    # A small unit that holds many deposits matters as much as a large one.
    classes.sort(key=lambda each: -max(each["area"], each["deposits"] / max(totals["deposits"], 1)))
    return {"classes": classes[:CLASSES], "class_count": len(classes), **totals}


def _sites(training: Training) -> dict[str, np.ndarray]:
    return {"deposits": training.deposit, "barren": training.barren}


class _Dependence:
    """Partial dependence on layers, over the rows that the model learnt from."""

    def __init__(
        self,
        training: Training,
        scorer: Scorer,
        cube: Cube,
        columns: dict[str, np.ndarray],
        values: dict[str, np.ndarray],
        effort: Effort,
    ) -> None:
        rows = _some(training.taught, 20 * effort.averaged)
        self._X, self._values = training.inputs(rows), {name: each[rows] for name, each in values.items()}
        self._scorer, self._layers, self._columns, self._rows = scorer, cube.layers, columns, effort.averaged

    def on(self, *names: str) -> dict[str, Any]:
        levels = [self._levels(name, CLASSES if len(names) == 1 else 7) for name in names]
        varied = [(self._columns[name], [rows for _, rows in own]) for name, own in zip(names, levels, strict=True)]
        scores = partial_dependence(self._scorer.score, self._X, varied, self._rows // len(names))
        return {
            "layers": names,
            "levels": [[label for label, _ in own] for own in levels],
            "scores": significant(scores),
        }

    def _levels(self, name: str, count: int) -> list[tuple[Any, np.ndarray]]:
        layer, values = self._layers[name], self._values[name]
        if layer.role != "classes":
            return [(float(np.median(values[rows])), rows) for rows in levels_of(values, count)]
        codes, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
        commonest = codes[np.argsort(-sizes, kind="stable")[:count]]
        return [(unit_name(layer, code), np.flatnonzero(values == code)) for code in commonest]
