"""Weights of evidence and information value, over the layers' own values.

Weights count as cells. Each layer is judged only on the rows that have it, so its gaps say nothing.
"""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from gossan.models.prospectivity.base import Estimator, Reads, number, whole
from gossan.models.prospectivity.rows import InputColumn, TrainingRows
from gossan.models.prospectivity.scorers import Scorer, Weights, bin_of


def weights_table(deposits: np.ndarray, others: np.ndarray, totals: np.ndarray) -> dict[str, np.ndarray]:
    """Bonham-Carter's statistics for patterns that hold these counts, out of the total deposits and others."""
    counts = np.array([deposits, others, totals[0] - deposits, totals[1] - others])
    empty = (counts < 1e-9).any(axis=0)
    # Half a deposit on each side, and the same share of the rest, keeps an empty count finite and unbiased.
    counts = counts + empty * 0.5 * np.tile([1, totals[1] / totals[0]], 2)[:, None]
    inside, outside = np.log(counts[::2] / counts[1::2] * totals[1] / totals[0])
    variance_inside, variance_outside = 1 / counts[::2] + 1 / counts[1::2]
    contrast = inside - outside
    deviation = np.sqrt(variance_inside + variance_outside)
    return {
        "deposits": deposits,
        "others": others,
        "positive": inside,
        "positive_deviation": np.sqrt(variance_inside),
        "negative": outside,
        "negative_deviation": np.sqrt(variance_outside),
        "contrast": contrast,
        "contrast_deviation": deviation,
        "studentised_contrast": contrast / deviation,
    }


class _ByLayer(Estimator):
    @property
    def reads(self) -> Reads:
        return "layers"

    def _learn(self, rows: TrainingRows) -> Scorer:
        layers: list[dict[str, Any]] = []
        self.report_["layers"] = {}
        for column, values in zip(rows.columns, rows.X.T, strict=True):
            known = ~np.isnan(values)
            if rows.deposit[known].all() or not rows.deposit[known].any():
                layers.append({"codes": [], "weights": [], "variances": []})
                continue
            bins = self._bins(column, values[known])
            member = bin_of(values[known], bins)
            size = len(bins["cuts"]) + 1 if "cuts" in bins else len(bins["codes"])
            counts = [np.bincount(member, (rows.weight * kind)[known], size) for kind in (rows.deposit, ~rows.deposit)]
            layer, table = self._weigh(column, bins, *counts)
            names = {"classes": [column.classes.get(code) for code in bins["codes"]]} if column.classes else {}
            self.report_["layers"][column.name] = _plain(bins | names | table | {"used": _plain(layer)})
            layers.append(_plain(layer))
        deposits = float(rows.weight[rows.deposit].sum())
        return Weights(layers, deposits, deposits / float(rows.weight.sum()))

    def _bins(self, column: InputColumn, values: np.ndarray) -> dict[str, Any]:
        if column.classes is not None:
            return {"codes": np.unique(values).tolist()}
        return {"cuts": self._cuts(column, values)}

    def _cuts(self, column: InputColumn, values: np.ndarray) -> list[float]:
        raise NotImplementedError

    def _weigh(self, column: InputColumn, bins: dict, deposits: np.ndarray, others: np.ndarray) -> tuple[dict, dict]:
        raise NotImplementedError


@dataclass(eq=False)
class WeightsOfEvidence(_ByLayer):
    """A layer of numbers is cut in two where its studentised contrast is greatest, or at its given threshold.

    A cut below `confidence` gives no weight, and classes below it are pooled into one.
    """

    confidence: float = number(2.0, 0, 100)
    cuts: int = whole(19, 1, 1000)  # how many quantiles are tried
    thresholds: dict[str, float] | None = field(default=None, metadata={"allowed": [dict, None]})

    def _validate_params(self) -> None:
        super()._validate_params()
        if not all(isinstance(value, Real) and np.isfinite(float(value)) for value in (self.thresholds or {}).values()):
            raise ValueError("thresholds must give one number for each layer that it names")

    def _learn(self, rows: TrainingRows) -> Scorer:
        numeric = [column.name for column in rows.columns if column.classes is None]
        if unknown := sorted((self.thresholds or {}).keys() - numeric):
            raise ValueError(f"thresholds names '{unknown[0]}', but the layers of numbers are {', '.join(numeric)}")
        return super()._learn(rows)

    def _cuts(self, column: InputColumn, values: np.ndarray) -> list[float]:
        given = self.thresholds or {}
        return [given[column.name]] if column.name in given else _quantiles(values, self.cuts)

    def _weigh(self, column: InputColumn, bins: dict, deposits: np.ndarray, others: np.ndarray) -> tuple[dict, dict]:
        totals = np.array([deposits.sum(), others.sum()])
        if "codes" in bins:
            table = weights_table(deposits, others, totals)
            weak = np.abs(table["studentised_contrast"]) < self.confidence
            deposits, others = (np.where(weak, each[weak].sum(), each) for each in (deposits, others))
            pooled = weights_table(deposits, others, totals)
            return bins | {"weights": pooled["positive"], "variances": pooled["positive_deviation"] ** 2}, table
        table = weights_table(deposits.cumsum()[:-1], others.cumsum()[:-1], totals)
        strength = np.abs(table["studentised_contrast"])
        if column.name not in (self.thresholds or {}) and not (strength >= self.confidence).any():
            return {"cuts": [], "weights": [0], "variances": [0]}, table
        best = strength.argmax()
        sides = ("positive", "negative")
        return {
            "cuts": [bins["cuts"][best]],
            "weights": [float(table[side][best]) for side in sides],
            "variances": [float(table[f"{side}_deviation"][best] ** 2) for side in sides],
        }, table


@dataclass(eq=False)
class InformationValue(_ByLayer):
    """Each class or range weighs the logarithm of its deposit density over that of the whole area."""

    ranges: int = whole(5, 2, 1000)  # of equal area, in a layer of numbers
    smoothing: float = number(1.0, 0, 1000, "right")  # deposits added to those found and those expected

    def _cuts(self, column: InputColumn, values: np.ndarray) -> list[float]:
        return _quantiles(values, self.ranges - 1)

    def _weigh(self, column: InputColumn, bins: dict, deposits: np.ndarray, others: np.ndarray) -> tuple[dict, dict]:
        expected = deposits.sum() * (deposits + others) / (deposits + others).sum()
        values = np.log((deposits + self.smoothing) / (expected + self.smoothing))
        layer = bins | {"weights": values, "variances": 1 / (deposits + self.smoothing)}
        return layer, {"deposits": deposits, "expected": expected}


def _quantiles(values: np.ndarray, count: int) -> list[float]:
    cuts = np.unique(np.quantile(values, np.arange(1, count + 1) / (count + 1), method="lower"))
    return cuts[cuts < values.max()].tolist()


def _plain(table: dict[str, Any]) -> dict[str, Any]:
    return {name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in table.items()}
