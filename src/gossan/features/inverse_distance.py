"""Inverse-distance gridding of many variables at once.

Samples that were taken because of what was already known can be gridded without letting them give it away.
"""

import math

import numpy as np

from gossan.features.kernel import kernel
from gossan.features.proximity import BLOCK, CELLS, lanes, nearby
from gossan.grid import Window

NEIGHBOURS = 12
MOST_MISSING = 0.15  # the share of a search's samples that a variable may lack and still use it
EDGE = NEIGHBOURS * CELLS  # where the 13th neighbours start, in ranks that are flat rows of cells
AT_ONCE = 4  # samples or ranks taken in one pass over a block's cells
PATCH = 64  # cells along the side of what is gridded again where a shared search falls short

MOST_WITHIN = 25  # squares of half the exclusion's side that a circle of that radius can touch


def idw(positions: np.ndarray, values: np.ndarray, window: Window, radius: float) -> np.ndarray:
    """Grid `values` (samples, variables) from `positions` (samples, 2) into (variables, rows, columns).

    Each variable uses the 12 nearest samples that have it, within `radius` cells; a cell with none is
    NaN. Weights are Franke and Little's `(1/d - 1/R)²`, where `R` is the distance to the 13th sample or
    the radius. They fall to zero as a sample leaves the neighbourhood, so the surface has no steps.
    """
    out = np.full((values.shape[1], window.height + BLOCK, window.width + BLOCK), np.nan, np.float32)
    present = np.ascontiguousarray(~np.isnan(values).T)
    for variables in _sharing_samples(present):
        has = present[variables].any(axis=0)
        points = np.tile(positions[has].astype(float), 2)
        own = np.ascontiguousarray(values[has][:, variables], np.float32)
        short = _grid(points, own, window, radius, variables, out)
        for n in np.flatnonzero(short.any(axis=(1, 2))):
            _grid_alone(points[:, :2], own[:, n], window, radius, short[n], out[variables[n]])
    return out[:, : window.height, : window.width]


def sample_spacing(positions: np.ndarray) -> float:
    """A radius within which nine samples in ten have a full neighbourhood."""
    from scipy.spatial import KDTree

    probes = positions[:: len(positions) // 20_000 + 1]
    farthest = KDTree(positions).query(probes, [min(NEIGHBOURS + 1, len(positions))])[0]
    return float(np.quantile(farthest, 0.9))


def _sharing_samples(present: np.ndarray) -> list[np.ndarray]:
    """Groups of variables that have nearly the same samples. Grouping changes the speed, never a value."""
    groups = []
    left = np.flatnonzero(present.any(axis=1))
    while len(left):
        fullest = present[left[present[left].sum(axis=1).argmax()]]
        alike = (present[left] != fullest).sum(axis=1) <= MOST_MISSING * fullest.sum()
        groups.append(left[alike])
        left = left[~alike]
    return groups


def _grid(
    points: np.ndarray, values: np.ndarray, window: Window, radius: float, planes: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Fill planes of `out` from one search, with spare neighbours to stand in for missing values.

    Returns, for each variable, the patches where the spares ran out.
    """
    missing = np.isnan(values).mean(axis=0).max()
    spares = 30 * math.sqrt(missing)  # enough for nearly all scattered gaps
    count = AT_ONCE * math.ceil((NEIGHBOURS + 1 + spares) / AT_ONCE)
    blocks, lists = nearby(points, window, count, radius)
    longest = (blocks[:, 3] - blocks[:, 2]).max(initial=0) + AT_ONCE
    short = np.zeros((len(planes), window.height // PATCH + 1, window.width // PATCH + 1), bool)
    ranks = lanes(count + 1).ravel(), lanes(count + 1).ravel()
    by_cell = lanes(longest), lanes(longest), *ranks, lanes(3).ravel()
    by_sample = np.zeros((3, longest), np.uint32), np.empty(longest, np.float32)
    least = np.float32(1 / radius)
    _idw(points, values, blocks, lists, window.top, window.left, least, *by_cell, *by_sample, planes, out, short)
    return short


def _grid_alone(
    positions: np.ndarray, values: np.ndarray, window: Window, radius: float, patches: np.ndarray, out: np.ndarray
) -> None:
    has = ~np.isnan(values)
    positions = positions[has]
    values = values[has, None]
    for down, across in (np.argwhere(patches) * PATCH).tolist():
        patch = Window(window.top + down, window.left + across, PATCH, PATCH).overlap(window)
        near = patch.padded(math.ceil(radius)).holds(*positions.T)
        out[patch.within(window)] = idw(positions[near], values[near], patch, radius)[0]


@kernel
def _idw(
    points: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    lists: np.ndarray,
    top: int,
    left: int,
    least: float,
    closeness: np.ndarray,
    weights: np.ndarray,
    ranked: np.ndarray,
    own: np.ndarray,
    sums: np.ndarray,
    indexes: np.ndarray,
    given: np.ndarray,
    planes: np.ndarray,
    out: np.ndarray,
    short: np.ndarray,
) -> None:
    """Closeness is 1/d, and `least` is that of the radius. Inner loops run over a block's cells, and vectorise.

    Neighbours are ranked and weighted once for a block. A variable that lacks one strikes it from its `own`
    copy of the ranks. Either way sums run in the samples' order. Unsigned indexes skip numba's wrap-round.
    """
    depths = indexes[0]
    chosen = indexes[1]
    nearest = indexes[2]
    for block in range(len(blocks)):
        row = blocks[block, 0]
        column = blocks[block, 1]
        samples = lists[blocks[block, 2] : blocks[block, 3]]
        _rank(points, samples, row, column, least, sums, closeness, ranked)
        used = _drop_unused(samples, closeness, ranked, depths)
        shared = _shared_weights(samples, used, depths, closeness, ranked, nearest, weights, sums)
        down = row - top
        across = column - left
        for variable in range(len(planes)):
            complete = True
            for n in range(shared):
                given[n] = values[nearest[n], variable]
                complete &= not math.isnan(given[n])
            if complete:
                _shared_means(weights, given, shared, sums)
            else:
                for n in range(used):
                    given[n] = values[np.uint32(samples[n]), variable]
                count = _choose(closeness, ranked, depths, used, own, chosen, given)
                short[variable, down // PATCH, across // PATCH] |= _own_means(
                    closeness, own, chosen, given, count, sums
                )
            plane = np.uint64(planes[variable])
            for i in range(BLOCK):
                for j in range(BLOCK):
                    out[plane, np.uint64(down + i), np.uint64(across + j)] = sums[i * BLOCK + j]


@kernel
def _rank(
    points: np.ndarray,
    samples: np.ndarray,
    row: int,
    column: int,
    least: float,
    carried: np.ndarray,
    closeness: np.ndarray,
    ranked: np.ndarray,
) -> None:
    """Each sample's closeness to each cell, and each cell's largest in order. The last rank is 0 if unknown."""
    last = len(ranked) - CELLS
    for place in range(last):
        ranked[place] = least
    for n in range(len(samples)):
        x = points[samples[n], 0] - 0.5
        y = points[samples[n], 1] - 0.5
        for cell in range(closeness.shape[1]):
            across = x - (column + cell % BLOCK)
            down = y - (row + cell // BLOCK)
            carried[cell] = np.float32(1) / math.sqrt(np.float32(across * across + down * down + 1e-12))
            closeness[n, cell] = carried[cell]
        for first in range(0, last // CELLS, AT_ONCE):
            for cell in range(closeness.shape[1]):
                new = carried[cell]
                for step in range(AT_ONCE):
                    slot = np.uint64((first + step) * CELLS + cell)
                    held = ranked[slot]
                    ranked[slot] = held if held > new else new
                    new = held if held < new else new
                carried[cell] = new
    for place in range(last, len(ranked)):
        ranked[place] = least if ranked[place - CELLS] == least else 0


@kernel
def _drop_unused(samples: np.ndarray, closeness: np.ndarray, ranked: np.ndarray, depths: np.ndarray) -> int:
    """Move the samples that some cell ranks to the front, in order, and count them.

    A sample's depth is how many others must be missing before it can have any weight.
    """
    used = 0
    cells = closeness.shape[1]
    spares = (len(ranked) - EDGE) // CELLS - 1
    for n in range(len(samples)):
        depth = spares
        while depth:
            counts = False
            for cell in range(cells):
                counts |= closeness[n, cell] >= ranked[np.uint64(EDGE + (depth - 1) * CELLS + cell)]
            if not counts:
                break
            depth -= 1
        samples[used] = samples[n]
        depths[used] = depth
        if used < n and depth < spares:
            for cell in range(cells):
                closeness[used, cell] = closeness[n, cell]
        used += depth < spares
    return used


@kernel
def _shared_weights(
    samples: np.ndarray,
    used: int,
    depths: np.ndarray,
    closeness: np.ndarray,
    ranked: np.ndarray,
    nearest: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> int:
    """List and weigh the samples that count when none is missing. Their total goes in the third row of `sums`."""
    count = 0
    for cell in range(CELLS):
        sums[2 * CELLS + cell] = 0
    for n in range(used):
        if not depths[n]:
            for cell in range(weights.shape[1]):
                weights[count, cell] = _weight(closeness[n, cell], ranked[EDGE + cell])
                sums[2 * CELLS + cell] += weights[count, cell]
            nearest[count] = samples[n]
            count += 1
    return count


@kernel
def _shared_means(weights: np.ndarray, given: np.ndarray, count: int, sums: np.ndarray) -> None:
    for cell in range(CELLS):
        sums[cell] = 0
    for n in range(count, count + AT_ONCE):
        given[n] = 0
    for n in range(0, count, AT_ONCE):
        values = given[n], given[n + 1], given[n + 2], given[n + 3]
        for cell in range(weights.shape[1]):
            weighted = sums[cell]
            for step in range(AT_ONCE):
                weighted += weights[np.uint64(n + step), cell] * values[step]
            sums[cell] = weighted
    for cell in range(weights.shape[1]):
        sums[cell] /= sums[2 * CELLS + cell]


@kernel
def _choose(
    closeness: np.ndarray,
    ranked: np.ndarray,
    depths: np.ndarray,
    used: int,
    own: np.ndarray,
    chosen: np.ndarray,
    given: np.ndarray,
) -> int:
    """Take missing samples out of the ranks, so that those behind move up. List the rest that can count."""
    for place in range(EDGE, len(ranked)):
        own[np.uint64(place)] = ranked[np.uint64(place)]
    struck = count = 0
    for n in range(used):
        if math.isnan(given[n]):
            struck += 1
            for rank in range(NEIGHBOURS, len(own) // CELLS - 1):
                for cell in range(closeness.shape[1]):
                    held = own[np.uint64(rank * CELLS + cell)]
                    behind = own[np.uint64((rank + 1) * CELLS + cell)]
                    own[np.uint64(rank * CELLS + cell)] = held if held > closeness[n, cell] else behind
    for n in range(used):
        chosen[np.uint64(count)] = n
        given[np.uint64(count)] = given[n]
        count += (depths[n] <= struck) & (not math.isnan(given[n]))
    for n in range(count, count + AT_ONCE):
        chosen[n] = len(closeness) - 1  # a row that stays zero
        given[n] = 0
    return count


@kernel
def _weight(closeness: float, edge: float) -> float:
    excess = (closeness if closeness > edge else edge) - edge
    return excess * excess


@kernel
def _own_means(
    closeness: np.ndarray, ranked: np.ndarray, chosen: np.ndarray, given: np.ndarray, count: int, sums: np.ndarray
) -> bool:
    """Leave each cell's mean in `sums`, and say whether any cell's 13th neighbour was unknown."""
    for place in range(2 * CELLS):
        sums[place] = 0
    for n in range(0, count, AT_ONCE):
        rows = chosen[n], chosen[n + 1], chosen[n + 2], chosen[n + 3]
        values = given[n], given[n + 1], given[n + 2], given[n + 3]
        for cell in range(closeness.shape[1]):
            edge = ranked[EDGE + cell]
            weighted = sums[cell]
            total = sums[CELLS + cell]
            for step in range(AT_ONCE):
                weight = _weight(closeness[rows[step], cell], edge)
                weighted = weighted + weight * values[step]
                total = total + weight
            sums[cell] = weighted
            sums[CELLS + cell] = total
    unknown = False
    for cell in range(closeness.shape[1]):
        sums[cell] /= sums[CELLS + cell]
        unknown |= ranked[EDGE + cell] == 0
    return unknown


def declustered(positions: np.ndarray, values: np.ndarray, exclusion: float) -> tuple[np.ndarray, np.ndarray]:
    """Means over squares, so that a drilled-out deposit counts as a few samples and not as thousands."""
    square = np.unique(np.floor(positions / (exclusion / 2)), axis=0, return_inverse=True)[1].ravel()

    def means(columns: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.column_stack(
                [np.bincount(square, np.nan_to_num(each)) / np.bincount(square, ~np.isnan(each)) for each in columns.T]
            )

    return means(positions), means(values).astype(np.float32)


def surrounding(
    positions: np.ndarray, values: np.ndarray, window: Window, exclusion: float, radius: float
) -> np.ndarray:
    """Inverse-distance means, as (variables, rows, columns), of the 12 nearest samples beyond `exclusion`."""
    out = np.full((values.shape[1], window.height + BLOCK, window.width + BLOCK), np.nan, np.float32)
    blocks, lists = nearby(np.tile(positions, 2), window, NEIGHBOURS + 1 + MOST_WITHIN, radius)
    _surrounding(
        positions, np.ascontiguousarray(values), blocks, lists, window.top, window.left, exclusion, radius, out
    )
    return out[:, : window.height, : window.width]


@kernel
def _surrounding(
    positions: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    lists: np.ndarray,
    top: int,
    left: int,
    exclusion: float,
    radius: float,
    out: np.ndarray,
) -> None:
    gaps = np.empty(len(positions))
    nearest = np.empty(NEIGHBOURS + 1)
    totals = np.empty(values.shape[1])
    weights = np.empty(values.shape[1])
    for row, column, start, stop in blocks:
        for cell in range(BLOCK * BLOCK):
            down = row + cell // BLOCK
            across = column + cell % BLOCK
            nearest.fill(radius)
            for sample in lists[start:stop]:
                gap = gaps[sample] = np.sqrt(
                    (positions[sample, 0] - across - 0.5) ** 2 + (positions[sample, 1] - down - 0.5) ** 2
                )
                if exclusion < gap < nearest[-1]:
                    for rank in range(len(nearest)):
                        nearest[rank], gap = min(nearest[rank], gap), max(nearest[rank], gap)
            totals.fill(0)
            weights.fill(0)
            for sample in lists[start:stop]:
                if exclusion < gaps[sample] < nearest[-1]:
                    # Weights fade at both edges of the ring, so the surface has no steps.
                    weight = (1 / gaps[sample] - 1 / nearest[-1]) ** 2 * min(gaps[sample] / exclusion - 1, 1)
                    for variable in range(len(totals)):
                        known = not np.isnan(values[sample, variable])
                        totals[variable] += weight * values[sample, variable] if known else 0
                        weights[variable] += weight if known else 0
            for variable in range(len(totals)):
                out[variable, down - top, across - left] = totals[variable] / weights[variable]
