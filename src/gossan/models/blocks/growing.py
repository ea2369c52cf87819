"""Grow one tree whose splits are planes of any orientation, so that they can lie along contacts.

A point has four coordinates: x, y, z and depth below the ground. A plane in depth follows the topography.
"""

import numpy as np

from gossan.models.trees.simd import inlined, kernel

BINS = 8  # few places for a cut, at a random offset, so that trees differ and their mean is smooth
LOOKED_AT = 256  # samples that judge a cut, however many the node holds
TILT = 0.25  # radians by which a plane is turned, at most, in search of a better one
THINNEST = 0.01  # metres


@inlined
def along(points: np.ndarray, row: int, normal: np.ndarray) -> float:
    level = points[row, 0] * normal[0] + points[row, 1] * normal[1]
    return level + points[row, 2] * normal[2] + points[row, 3] * normal[3]


@kernel
def grow(
    points: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    normals: np.ndarray,
    draws: int,
    turns: int,
    leaf: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split `rows`, in place, until each node holds one label or no more than `leaf` samples.

    Each node draws planes from `normals`, then turns the best of them a few times. Returns each node's plane
    (normal and offset), its first child (0 for a leaf; the second follows it) and its span of `rows`.
    """
    np.random.seed(seed)
    most, classes = 2 * len(rows), labels.max() + 1
    planes, child, spans = np.zeros((most, 5), np.float32), np.zeros(most, np.int32), np.zeros((most, 2), np.int32)
    seen, local = np.empty((LOOKED_AT, 4), np.float32), np.empty(LOOKED_AT, np.int32)
    codes, counts = np.empty(classes, np.int32), np.empty((BINS + 1, classes), np.float32)
    heights, trial = np.empty(LOOKED_AT, np.float32), np.empty(4, np.float32)
    spans[0, 1], node, count = len(rows), 0, 1
    while node < count:
        start, stop = spans[node, 0], spans[node, 1]
        size, kinds = _gather(points, labels, rows[start:stop], seen, local, codes)
        plane, best = planes[node], 0.0
        for attempt in range(draws + turns if kinds > 1 and size > leaf else 0):
            if attempt < draws:
                _copy(normals[np.random.randint(len(normals))], trial)
            elif best:
                _turn(plane, trial)
            purity, offset = _best_cut(seen, local, size, kinds, trial, heights, counts)
            if purity > best:
                best, plane[4] = purity, offset
                _copy(trial, plane)
        middle = start + _partition(points, rows[start:stop], plane) if best else start
        if start < middle < stop:
            child[node] = count
            spans[count, 0], spans[count, 1], spans[count + 1, 0], spans[count + 1, 1] = start, middle, middle, stop
            count += 2
        node += 1
    return planes[:count].copy(), child[:count].copy(), spans[:count].copy()


@inlined
def _copy(normal: np.ndarray, into: np.ndarray) -> None:
    for axis in range(4):
        into[axis] = normal[axis]


@inlined
def _gather(
    points: np.ndarray, labels: np.ndarray, rows: np.ndarray, seen: np.ndarray, local: np.ndarray, codes: np.ndarray
) -> tuple[int, int]:
    """Copy out the samples that will judge a node's cuts, with their labels numbered afresh from 0."""
    size, kinds = min(len(rows), LOOKED_AT), 0
    codes[:] = -1
    for at in range(size):
        row = rows[at if size == len(rows) else int((at + np.random.random()) * len(rows) / size)]
        if codes[labels[row]] < 0:
            codes[labels[row]], kinds = kinds, kinds + 1
        local[at] = codes[labels[row]]
        for axis in range(4):
            seen[at, axis] = points[row, axis]
    return size, kinds


@inlined
def _turn(plane: np.ndarray, trial: np.ndarray) -> None:
    tilt, length = TILT * np.random.random(), 0.0
    for axis in range(4):
        trial[axis] = plane[axis] + (tilt * (2 * np.random.random() - 1) if axis < 3 else 0)
        length += trial[axis] ** 2
    for axis in range(4):
        trial[axis] /= np.sqrt(length)


@inlined
def _best_cut(
    seen: np.ndarray,
    local: np.ndarray,
    size: int,
    kinds: int,
    normal: np.ndarray,
    heights: np.ndarray,
    counts: np.ndarray,
) -> tuple[float, float]:
    """The Gini purity and offset of the best plane with this normal; a purity of 0 where none divides the samples."""
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for at in range(size):
        heights[at] = along(seen, at, normal)
        low, high = min(low, heights[at]), max(high, heights[at])
    if high - low < THINNEST:
        return 0.0, 0.0
    width = (high - low) / (BINS - 1)
    origin, total = low - np.random.random() * width, counts[BINS]
    per_metre = 1 / width
    counts[:, :kinds] = 0
    for at in range(size):
        counts[min(int((heights[at] - origin) * per_metre), BINS - 1), local[at]] += 1
        total[local[at]] += 1
    best, offset = 0.0, np.float64(0)
    for cut in range(BINS - 1):
        below = squares_below = squares_above = 0.0
        for kind in range(kinds):
            counts[cut + 1, kind] += counts[cut, kind]
            below += counts[cut, kind]
            squares_below += counts[cut, kind] ** 2
            squares_above += (total[kind] - counts[cut, kind]) ** 2
        if 0 < below < size:
            # The noise settles ties, so that a cut falls anywhere in the gap between two holes.
            purity = squares_below / below + squares_above / (size - below) + 1e-3 * np.random.random()
            if purity > best:
                best, offset = purity, np.float64(origin + (cut + 1) * width)
    return best, offset


@inlined
def _partition(points: np.ndarray, rows: np.ndarray, plane: np.ndarray) -> int:
    """Move the rows below the plane to the front, and count them."""
    below = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[below] = rows[below], row
        below += along(points, row, plane) < plane[4]
    return below
