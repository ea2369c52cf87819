"""The statistics of grade in each rock type, from composites of equal length."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from gossan.reports.pages import significant

SCATTERED = 3000
FIGURES = 4
DEVIATES = np.linspace(-3, 3, 31)  # of the normal distribution, along a probability plot


def by_rock(grades: np.ndarray, labels: np.ndarray, elements: list[str]) -> dict[str, Any]:
    """`grades` has a column of ppm for each element, with NaN where it was not assayed."""
    statistics = {}
    for name, grade in zip(elements, grades.T, strict=True):
        known = ~np.isnan(grade)
        statistics[name] = [_describe(rock, grade[known & (labels == rock)]) for rock in np.unique(labels[known])]
    assayed = np.flatnonzero(~np.isnan(grades).all(axis=1))
    if not len(assayed):
        return {}
    some = np.random.default_rng(0).permutation(assayed)[:SCATTERED]
    scatter = {name: significant(grade[some], FIGURES) for name, grade in zip(elements, grades.T, strict=True)}
    return {"elements": elements, "statistics": statistics, "scatter": scatter, "scatter_rocks": labels[some].tolist()}


def _describe(rock: int, grade: np.ndarray) -> dict[str, Any]:
    mean, spread = float(grade.mean()), float(grade.std())
    supported = DEVIATES[ndtr(-np.abs(DEVIATES)) * len(grade) >= 0.5]  # no further into a tail than the samples go
    return {
        "rock": int(rock),
        "count": len(grade),
        "mean": mean,
        "deviation": spread,
        "variation": spread / mean if mean else 0,
        "quartiles": significant(np.quantile(grade, [0, 0.25, 0.5, 0.75, 1]), FIGURES),
        "deviates": supported.round(1).tolist(),
        "quantiles": significant(np.quantile(grade, ndtr(supported)), FIGURES),
    }
