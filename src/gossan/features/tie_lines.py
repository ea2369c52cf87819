"""Tell tie lines from traverses. Ties are flown to level a survey, and gridding them leaves rows of beads."""

import numpy as np

from gossan.features.splines import natural_scales

CROSSING = 30  # degrees off the survey's heading
OUTNUMBERED = 1.3  # times as many traverse readings nearby
FEWEST_LINES = 4


def on_tie_lines(positions: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Which points, one for each line and cell, are on a line that crosses closer-spaced traverses.

    A block flown in another direction, or an infill across the traverses, is not outnumbered and so is not a tie.
    """
    from scipy.spatial import KDTree

    ties, lines = np.zeros(len(lines), bool), np.unique(lines, return_inverse=True)[1]
    if lines.max(initial=0) + 1 < FEWEST_LINES:
        return ties
    crossing = _crossing(positions, lines)
    if crossing.any() and not crossing.all():
        across, along = positions[crossing], positions[~crossing]
        reach = 2 * natural_scales(along).radius
        own, others = (KDTree(points).query_ball_point(across, reach, return_length=True) for points in (across, along))
        ties[crossing] = others > OUTNUMBERED * own
    return ties


def _crossing(positions: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Squaring a complex offset doubles its angle, so that lines flown in opposite directions agree."""

    def by_line(values: np.ndarray) -> np.ndarray:
        return (np.bincount(lines, values.real) + 1j * np.bincount(lines, values.imag))[lines]

    places = positions @ [1, 1j]
    offsets = places - by_line(places) / np.bincount(lines)[lines]
    headings = np.sign(by_line(offsets**2))
    return np.abs(np.angle(headings * headings.sum().conjugate(), deg=True)) > 2 * CROSSING
