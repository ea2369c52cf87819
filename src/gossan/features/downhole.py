"""Each metre of core with what lies above and below it, as the grade models read it."""

import numpy as np

from gossan.features.intervals import PER_METRE
from gossan.features.kernel import kernel

NEAR, FAR = 2 * PER_METRE, 10 * PER_METRE


@kernel
def zones(abundance: np.ndarray, position: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some rows' abundances as (rows, 5, minerals): the means 3-10 m and 1-2 m above, their own, and those below.

    Positions are those of `intervals.along`, ascending. A zone with no reading repeats the next one in, so a hole's
    end or a gap is no evidence.
    """
    found = np.empty((len(rows), 5, abundance.shape[1]), np.float32)
    total, count = np.empty((2, abundance.shape[1]), np.float32)
    for n, row in enumerate(rows):
        for mineral in range(abundance.shape[1]):  # assigning a whole row would take numba seconds to compile
            found[n, 2, mineral] = abundance[row, mineral]
        for step in (-1, 1):
            other = row + step
            for out, reach in ((1, NEAR), (2, FAR)):
                total[:], count[:] = 0, 0
                while 0 <= other < len(position) and abs(position[other] - position[row]) <= reach:
                    _add(abundance[other], total, count)
                    other += step
                zone, inner = found[n, 2 + step * out], found[n, 2 + step * (out - 1)]
                for mineral in range(len(zone)):
                    zone[mineral] = total[mineral] / count[mineral] if count[mineral] else inner[mineral]
    return found


@kernel
def _add(values: np.ndarray, total: np.ndarray, count: np.ndarray) -> None:
    for n in range(len(values)):
        known = values[n] == values[n]
        total[n] += values[n] if known else np.float32(0)
        count[n] += np.float32(known)


def runs(chosen: np.ndarray, position: np.ndarray, bridge: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The first and last row of each stretch of chosen metres, which may cross gaps of `bridge` metres."""
    rows = np.flatnonzero(chosen)
    parted = np.diff(position[rows]) > (bridge + 1) * PER_METRE
    return np.r_[rows[:1], rows[1:][parted]], np.r_[rows[:-1][parted], rows[-1:]]
