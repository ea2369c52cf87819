"""What a hole's log of rock comes to. Intervals are in order down each hole, and do not overlap."""

import numpy as np

from gossan.features.intervals import Intervals

WIDEST_GAP = 5.0  # metres that may be unlogged above a contact


def basement_depths(logged: Intervals, is_cover: np.ndarray, holes: int) -> np.ndarray:
    """The depth down each hole to the rock beneath its deepest cover.

    It is NaN where the contact was not seen: the hole ends in cover, or its log starts or resumes in basement.
    """
    covered, top = np.zeros(holes), np.full(holes, np.nan)
    np.maximum.at(covered, logged.holes[is_cover], logged.depth_to[is_cover])
    beneath = logged.take(logged.depth_from >= covered[logged.holes])
    np.fmin.at(top, beneath.holes, beneath.depth_from)
    return np.where(top - covered <= WIDEST_GAP, top, np.nan)


def shares(logged: Intervals, chosen: np.ndarray, holes: int) -> np.ndarray:
    """The chosen intervals' share of each hole's logged length, or NaN where there is none."""
    part, whole = (np.bincount(logged.holes, logged.lengths * each, holes) for each in (chosen, 1))
    return np.divide(part, whole, out=np.full(holes, np.nan), where=whole > 0)
