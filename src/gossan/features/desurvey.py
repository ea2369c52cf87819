"""Where a drillhole goes, by minimum curvature: it follows a circular arc from each survey station to the next."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gossan.features.intervals import along

DOWN = np.array([0.0, 0.0, -1.0])
SHARPEST = np.pi - 1e-3  # no one arc joins opposite directions


def directions(azimuth: np.ndarray, dip: np.ndarray) -> np.ndarray:
    """Unit vectors east, north and up, from degrees clockwise from north and degrees above the horizontal."""
    azimuth, dip = np.radians(azimuth), np.radians(dip)
    return np.column_stack([np.cos(dip) * np.sin(azimuth), np.cos(dip) * np.cos(azimuth), np.sin(dip)])


@dataclass(frozen=True)
class Traces:
    """The stations of all holes, in order. Each hole has one at its collar."""

    holes: np.ndarray
    depths: np.ndarray
    headings: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, collars: np.ndarray, holes: np.ndarray, depths: np.ndarray, headings: np.ndarray) -> Traces:
        """From collars' x, y and z, and each station's row in them, its depth and its direction.

        A hole is straight above its first station and below its last, and vertical if it has none.
        """
        order = np.lexsort((depths, holes))
        holes, depths, headings = holes[order], depths[order], headings[order]
        every, at_collar = np.arange(len(collars)), np.tile(DOWN, (len(collars), 1))
        surveyed, firsts = np.unique(holes, return_index=True)
        at_collar[surveyed] = headings[firsts]
        holes, depths = np.r_[every, holes], np.r_[np.zeros(len(every)), depths]
        kept = np.unique(along(holes, depths), return_index=True)[1]
        holes, depths, headings = holes[kept], depths[kept], np.vstack([at_collar, headings])[kept]
        steps = _chords(headings[:-1], headings[1:], np.diff(depths))
        return cls(
            holes,
            depths,
            headings,
            _walked(collars[holes], steps, np.arange(len(holes)) - np.searchsorted(holes, holes)),
        )

    def at(self, holes: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """The x, y and z at these depths in these holes."""
        above = np.searchsorted(along(self.holes, self.depths), along(holes, np.clip(depths, 0, 6e4)), "right") - 1
        below = np.minimum(above + 1, len(self.holes) - 1)
        below = np.where(self.holes[below] == holes, below, above)
        length, span = depths - self.depths[above], self.depths[below] - self.depths[above]
        share = np.divide(length, span, out=np.zeros(len(length)), where=span > 0)
        start = self.headings[above]
        return self.points[above] + _chords(start, _turned(start, self.headings[below], share), length)


def _walked(points: np.ndarray, steps: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Sum the steps within each hole, by doubling, so that no hole's rounding depends on any other hole."""
    offsets, reach = np.vstack([np.zeros(3), steps]) * (ranks > 0)[:, None], 1
    while len(rows := np.flatnonzero(ranks >= reach)):
        offsets[rows] += offsets[rows - reach]
        reach *= 2
    return points + offsets


def _dogleg(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.minimum(2 * np.arcsin(np.minimum(np.linalg.norm(end - start, axis=1) / 2, 1)), SHARPEST)


def _chords(start: np.ndarray, end: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    half = _dogleg(start, end) / 2
    return (start + end) * (lengths / 2 * np.sinc(half / np.pi) / np.cos(half))[:, None]


def _turned(start: np.ndarray, end: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The direction that share of the way round the arc."""
    turn = _dogleg(start, end) / np.pi
    before, after = (part * np.sinc(part * turn) / np.sinc(turn) for part in (1 - share, share))
    return before[:, None] * start + after[:, None] * end
