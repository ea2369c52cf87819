"""What a newly trained model relies on, and what its training data look like, layer by layer."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gossan.jobs.prospectivity.features import FeatureCube
from gossan.jobs.prospectivity.metrics import AucLoss
from gossan.jobs.prospectivity.model import (
    ClassShare,
    DepositContributions,
    Interpretation,
    LayerProfile,
    PartialDependence,
    RankCorrelations,
)
from gossan.jobs.prospectivity.sampling import TrainingCells
from gossan.jobs.protocol import Job
from gossan.models import Scorer
from gossan.models.prospectivity.explanation import (
    Groups,
    explains_exactly,
    grouped,
    levels_of,
    partial_dependence,
    permutation_importance,
    summed_contributions,
)
from gossan.models.windows import cropped
from gossan.reports.pictures import SHADES, significant
from gossan.store.layers import Layer
from gossan.store.workers import in_parallel

LAYERS_DETAILED = 16
LAYERS_PAIRED = 4
MOST_LEVELS = 12
MOST_PAIRED_LEVELS = 7


class RowBudget(NamedTuple):
    explained: int  # rows of each kind
    compared: int  # deposits that a target may be likened to
    shuffled: int  # rows of each class, in each fold
    repeats: int
    averaged: int  # rows at each level of a dependence


EXACT = RowBudget(explained=250, compared=2000, shuffled=300, repeats=3, averaged=100)
ESTIMATED = RowBudget(explained=40, compared=200, shuffled=60, repeats=2, averaged=16)


def interpret(
    job: Job, training: TrainingCells, scorer: Scorer, fold_scorers: list[Scorer]
) -> tuple[Interpretation, np.ndarray]:
    """Also gives how much each input is relied on."""
    cube = FeatureCube.of(job)
    budget = EXACT if explains_exactly(scorer) else ESTIMATED
    features = training.sample.features
    columns = grouped([feature.signal.layer for feature in features])
    kinds = {"deposit": training.deposit, "barren": training.barren, "background": training.unlabelled}
    drawn = {kind: _some(rows, budget.explained) for kind, rows in kinds.items()}
    rows = np.concatenate([*drawn.values()])
    by_input = scorer.contributions(training.inputs(rows))
    parts = {name: by_input[:, own].sum(axis=1) for name, own in columns.items()}
    ranked = sorted(columns, key=lambda name: -np.abs(parts[name]).mean())
    detailed = ranked[:LAYERS_DETAILED]
    values = _values(job, [cube.layers[name] for name in ranked], training.cells)
    importance = partial(_importance, training, fold_scorers, budget)
    by_layer = importance({name: columns[name] for name in detailed})
    dependence = _Dependence(training, scorer, cube, columns, values, budget)

    def profile(name: str) -> LayerProfile:
        spread = _distribution(cube.layers[name], values[name], training)
        if name not in detailed:
            return spread
        detail = {
            "importance": by_layer.get(name),
            "dependence": dependence.on(name),
            "values": significant(values[name][rows]),
            "contributions": significant(parts[name]),
        }
        return spread.model_copy(update=detail)

    numeric = [name for name in detailed if cube.layers[name].role != "classes"]
    correlations = pd.DataFrame({name: values[name][training.trainable] for name in numeric}).rank().corr()
    deposits = _some(training.deposit, budget.compared)
    trained_on = cropped(training.inputs(training.trainable), 0)[:, scorer.pruned()[0]]
    interpretation = Interpretation(
        sources=importance(grouped(cube.sources_of(features))),
        layers=[profile(name) for name in ranked],
        kinds=[kind for kind, own in drawn.items() for _ in own],
        pairs=[dependence.on(one, other) for n, one in enumerate(ranked[:LAYERS_PAIRED]) for other in ranked[:n]],
        correlations=RankCorrelations(layers=numeric, matrix=significant(correlations.to_numpy())),
        deposits=DepositContributions(
            cells=training.cells[deposits].tolist(),
            layers=list(columns),
            contributions=significant(summed_contributions(scorer, training.inputs(deposits), columns).T),
        ),
        medians=np.ma.median(np.ma.masked_invalid(trained_on), axis=0).filled(0).tolist(),
    )
    return interpretation, np.abs(by_input).mean(axis=0)


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(rows))[:most])


def _values(job: Job, layers: list[Layer], cells: np.ndarray) -> dict[str, np.ndarray]:
    sample = partial(job.arrays.sample, cells=cells)
    values = in_parallel(job.workers, "layers", "layers", sample, [layer.array for layer in layers])
    return {layer.name: own for layer, own in zip(layers, values, strict=True)}


def _importance(
    training: TrainingCells, scorers: list[Scorer], budget: RowBudget, groups: Groups
) -> dict[str, AucLoss]:
    folds = []
    for fold, scorer in zip(training.folds, scorers, strict=False):
        rows = np.r_[*(_some(fold.test & kind, budget.shuffled) for kind in (training.deposit, training.negative))]
        folds.append((scorer.score, training.inputs(rows), training.deposit[rows]))
    return {name: AucLoss(**loss) for name, loss in permutation_importance(folds, groups, budget.repeats).items()}


def _distribution(layer: Layer, values: np.ndarray, training: TrainingCells) -> LayerProfile:
    """How a layer's values are spread over the area: by quantiles, or by its commonest classes."""
    present = ~np.isnan(values)
    known = values[present & (training.unlabelled | ~training.unlabelled.any())]
    if layer.role != "classes":
        quantiles = np.quantile(known if len(known) else [0], np.linspace(0, 1, SHADES + 1))
        return LayerProfile(name=layer.name, quantiles=quantiles.tolist())
    at_deposits = values[present & training.deposit]
    at_barren = values[present & training.barren]
    classes = [
        ClassShare(
            name=layer.unit_name(code),
            area=count / len(known),
            deposits=(at_deposits == code).sum(),
            barren=(at_barren == code).sum(),
        )
        for code, count in zip(*np.unique(known, return_counts=True), strict=True)
    ]
    # A small unit that holds many deposits matters as much as a large one.
    classes.sort(key=lambda each: -max(each.area, each.deposits / max(len(at_deposits), 1)))
    return LayerProfile(
        name=layer.name,
        classes=classes[:MOST_LEVELS],
        class_count=len(classes),
        deposits=len(at_deposits),
        barren=len(at_barren),
    )


class _Dependence:
    """Partial dependence on layers, over the rows that the model learnt from."""

    def __init__(
        self,
        training: TrainingCells,
        scorer: Scorer,
        cube: FeatureCube,
        columns: Groups,
        values: dict[str, np.ndarray],
        budget: RowBudget,
    ) -> None:
        rows = _some(training.trainable, 20 * budget.averaged)
        self._X = training.inputs(rows)
        self._values = {name: each[rows] for name, each in values.items()}
        self._scorer = scorer
        self._layers = cube.layers
        self._columns = columns
        self._averaged = budget.averaged

    def on(self, *names: str) -> PartialDependence:
        levels = [self._levels(name, MOST_LEVELS if len(names) == 1 else MOST_PAIRED_LEVELS) for name in names]
        varied = [(self._columns[name], [rows for _, rows in own]) for name, own in zip(names, levels, strict=True)]
        scores = partial_dependence(self._scorer.score, self._X, varied, self._averaged // len(names))
        labels = [[label for label, _ in own] for own in levels]
        return PartialDependence(layers=list(names), levels=labels, scores=significant(scores))

    def _levels(self, name: str, count: int) -> list[tuple[float | str, np.ndarray]]:
        layer = self._layers[name]
        values = self._values[name]
        if layer.role != "classes":
            return [(float(np.median(values[rows])), rows) for rows in levels_of(values, count)]
        codes, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
        commonest = codes[np.argsort(-sizes, kind="stable")[:count]]
        return [(layer.unit_name(code), np.flatnonzero(values == code)) for code in commonest]
