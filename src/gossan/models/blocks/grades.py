"""Estimate a grade between holes, with the same trees of planes.

Trees split on classes of grade, so one extreme assay cannot steer them. Leaves hold plain means, so an estimate is
a weighted mean of assays: it is never negative, and metal is not lost to a transform.
"""

import numpy as np

from gossan.models.blocks.orientation import any_normals
from gossan.models.blocks.planting import Habit, nursery
from gossan.models.blocks.trees import Trees

HABIT = Habit(share=1 / 2, draws=5, leaf=8)
ROUNDS = 32
CLASSES = (0.25, 0.5, 0.7, 0.85, 0.95)  # quantiles, which are closer where the metal is


def fit_grade(
    points: np.ndarray, grade: np.ndarray, holes: np.ndarray, normals: np.ndarray, seed: int
) -> tuple[Trees, np.ndarray]:
    """The trees, and every point's estimate from other holes alone. `grade` is NaN where it was not assayed.

    Grade may follow the contacts, whose `normals` are given, or cut across them.
    """
    known = ~np.isnan(grade)
    classes = np.searchsorted(np.quantile(grade[known], CLASSES), grade[known])
    plot, origin = nursery(points[known], classes, holes[known], seed, grade[known])
    either = np.concatenate([normals, any_normals()])
    grown = [each for _ in range(ROUNDS) for each in plot.round(HABIT, either)]
    local, total, count = (points - origin).astype(np.float32), np.zeros((len(points), 1)), np.zeros(len(points))
    for tree, unseen in grown:
        elsewhere = ~np.isin(holes, holes[known][~unseen])
        tree.add_to(total, local, np.flatnonzero(elsewhere))
        count += elsewhere
    estimate = np.divide(total[:, 0], count, out=np.full(len(points), np.nan), where=count > 0)
    return Trees.of([tree for tree, _ in grown], origin), estimate
