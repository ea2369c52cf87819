"""The ground surface, from the holes alone."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

STEEPEST, SURVEY_ERROR = 1.5, 10.0  # a slope of 56 degrees, and metres
NEIGHBOURS = 64
MOST_POINTS = 1500
FINEST = 5.0  # metres: collars closer than this share a pad


def on_surface(tops: np.ndarray) -> np.ndarray:
    """Which holes' tops can be at the surface. One that lies too far below another is underground."""
    stations = tops[_highest_in_cell(tops, FINEST)]
    distance, near = KDTree(stations[:, :2]).query(tops[:, :2], range(1, min(NEIGHBOURS, len(stations)) + 1))
    return (stations[near, 2] - tops[:, 2:] <= SURVEY_ERROR + STEEPEST * distance).all(axis=1)


def surface_through(tops: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Elevation as a function of x and y. It passes through the tops, and levels off beyond them."""
    tops, cell = tops[on_surface(tops)], FINEST
    while len(kept := _highest_in_cell(tops, cell)) > MOST_POINTS:
        cell *= 1.3
    return RBFInterpolator(tops[kept, :2], tops[kept, 2], kernel="linear", degree=0)


def _highest_in_cell(points: np.ndarray, cell: float) -> np.ndarray:
    order = np.argsort(-points[:, 2], kind="stable")
    return order[np.unique(points[order, :2] // cell, axis=0, return_index=True)[1]]
