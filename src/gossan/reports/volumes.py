"""Blocks and drillholes, packed small for a page whose script cuts plans, sections and solids from them."""

from typing import Any

import numpy as np

from gossan.reports.pictures import GAP, SHADES, linear, packed, stretched

LONGEST_RUN = 8  # composites, so that a drawn hole follows its curve


def classes(title: str, codes: np.ndarray, air: np.ndarray) -> dict[str, Any]:
    return {"title": title, "packed": packed(np.where(air, GAP, codes))}


def shaded(title: str, values: np.ndarray, air: np.ndarray, high: float | None = None) -> dict[str, Any]:
    """Evenly from 0 to `high`, or else so that each shade has an equal share of the rock."""
    if high:
        legend = linear(title, high, "doubt")
    else:
        solid = values[~air] if not air.all() else np.zeros(1)
        legend = stretched(title, np.quantile(solid, np.linspace(0, 1, SHADES + 1)).tolist())
    shades = legend.shades(np.where(air, np.nan, values))
    return {"title": title, "palette": legend.palette, "ticks": legend.ticks, "packed": packed(shades)}


def runs(points: np.ndarray, holes: np.ndarray, labels: np.ndarray, length: float, names: list[str]) -> list[list[Any]]:
    """Stretches of one rock down a hole, from composites in order: each one's hole, rock and two ends."""
    xyz = points[:, :3]
    steps = np.diff(xyz, axis=0, prepend=xyz[:1])
    joined = (np.diff(holes, prepend=-1) == 0) & (np.linalg.norm(steps, axis=1) < 1.5 * length)
    onward = np.r_[joined[1:], False]
    tops, bottoms = xyz - steps / 2 * joined[:, None], xyz + np.roll(steps, -1, axis=0) / 2 * onward[:, None]
    first = np.flatnonzero(~joined | (np.diff(labels, prepend=-1) != 0) | (np.arange(len(xyz)) % LONGEST_RUN == 0))
    ends = np.column_stack([tops[first], bottoms[np.r_[first[1:], len(xyz)] - 1]]).round(1).tolist()
    return [[names[holes[row]], int(labels[row]), *each] for row, each in zip(first, ends, strict=True)]
