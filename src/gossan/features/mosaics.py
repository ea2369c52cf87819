"""Join overlapping surveys: measure the steps between them, share those out as shifts, and blend."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

FEWEST_CELLS = 16  # that a step is measured from
PINHOLE = 2  # cells across the widest gap that is not an edge


class Step(NamedTuple):
    """How much higher one survey reads than another."""

    one: int
    other: int
    height: float
    cells: int


def step_between(one: np.ndarray, other: np.ndarray) -> tuple[float, int] | None:
    """The median difference where two surveys overlap, or else across their border, and the cells behind it."""
    overlap = one - other
    border = [one[1:] - other[:-1], one[:-1] - other[1:], one[:, 1:] - other[:, :-1], one[:, :-1] - other[:, 1:]]
    for parts in [overlap], border:
        differences = np.concatenate([part[~np.isnan(part)] for part in parts])
        if len(differences) >= FEWEST_CELLS:
            return float(np.median(differences)), len(differences)
    return None


def shifts(steps: Sequence[Step], sizes: Sequence[float], frozen: Mapping[int, float]) -> list[float]:
    """What to add to each survey to leave the least steps, by least squares.

    Frozen surveys keep their shifts. In a connected group with none, the largest survey keeps its level.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import spsolve

    one, other, heights, cells = np.array(steps, float).reshape(-1, 4).T
    rows, columns = np.tile(np.arange(len(steps)), 2), np.concatenate([one, other]).astype(int)
    weights = np.sqrt(np.sqrt(cells))  # neighbouring cells are far from independent
    design = coo_array((np.concatenate([weights, -weights]), (rows, columns)), (len(steps), len(sizes))).tocsc()
    found, free = np.zeros(len(sizes)), np.ones(len(sizes), bool)
    found[list(frozen)], free[list(frozen)] = list(frozen.values()), False
    count, groups = connected_components(design.T @ design, directed=False)
    for members in (np.flatnonzero(groups == group) for group in range(count)):
        if free[members].all():
            free[members[np.take(sizes, members).argmax()]] = False
    if free.any():
        own = design[:, free]
        found[free] = spsolve((own.T @ own).tocsc(), own.T @ (-heights * weights - design @ found))
    return found.tolist()


def feather_reach(feather: int) -> int:
    return feather + PINHOLE


def opacity(values: np.ndarray, feather: int) -> np.ndarray:
    """Rises smoothly from a survey's edge to 1, `feather` cells in. It is smaller by the reach on every side."""
    from scipy import ndimage

    gaps, reach = np.isnan(values), feather_reach(feather)
    beyond = ndimage.maximum_filter(ndimage.minimum_filter(gaps, PINHOLE + 1), PINHOLE + 1)
    depth = np.minimum(ndimage.distance_transform_edt(~beyond) / (feather + 1), 1) if beyond.any() else 1
    return (depth * depth * (3 - 2 * depth) * ~gaps)[reach:-reach, reach:-reach]


def blend(shape: tuple[int, int], sheets: Iterable[tuple[tuple[slice, slice], np.ndarray, np.ndarray]]) -> np.ndarray:
    """Look down through sheets of (place, values, opacity), the top one first, until nothing more can show."""
    total, weight, showing = np.zeros(shape), np.zeros(shape), np.ones(shape)
    for place, values, opaque in sheets:
        share = showing[place] * opaque
        total[place] += np.where(share > 0, share * values, 0)
        weight[place] += share
        showing[place] *= 1 - opaque
        if not showing.any():
            break
    with np.errstate(invalid="ignore"):
        return (total / weight).astype(np.float32)
