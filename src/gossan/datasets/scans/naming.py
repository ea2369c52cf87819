"""Which hole each scan is of. One hole may be scanned twice, and two holes may share a name."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, product
from pathlib import PurePosixPath

import numpy as np

from gossan.datasets.scans.joining import Names, Piece
from gossan.datasets.scans.minerals import group_of

FEWEST_METRES = 5  # that can show two scans to be of different rock
LEAST_CORRELATION = 0.5
NEGLIGIBLE = 0.1  # a mean difference, summed over minerals

Part = tuple[Piece, int]  # and a position in its holes


def name_holes(pieces: Sequence[Piece], aliases: Mapping[str, str]) -> tuple[Names, list[str]]:
    """Each hole's final name, and the names that different holes share. Those holes are told apart by their scans.

    An alias, in lower case, is a hole's name, or the path or the name of a scan of a single hole.
    """
    parts: dict[str, dict[tuple[str, str], list[Part]]] = defaultdict(lambda: defaultdict(list))
    by_scan, spellings = _scan_aliases(pieces, aliases), defaultdict(set)
    for piece in pieces:
        for n, hole in enumerate(piece.bins.holes):
            name = by_scan.get(piece.scan) or aliases.get(hole.casefold(), hole)
            spellings[name.casefold()].add(name)
            parts[name.casefold()][piece.scan, hole].append((piece, n))
    loaded = lru_cache(8)(Piece.abundance)
    names: dict[tuple[str, str], str] = {}
    shared = []
    for key, scans in parts.items():
        name = min(spellings[key])
        if differ := any(_differ(*pair, loaded) for pair in combinations(scans.values(), 2)):
            shared.append(name)
        names |= {(scan, hole): f"{hole} ({scan})" if differ and scan not in by_scan else name for scan, hole in scans}
    return names, sorted(shared)


def _scan_aliases(pieces: Sequence[Piece], aliases: Mapping[str, str]) -> dict[str, str]:
    holes: dict[str, set[str]] = defaultdict(set)
    for piece in pieces:
        holes[piece.scan].update(hole.casefold() for hole in piece.bins.holes)
    found = {}
    for scan, own in holes.items():
        path = PurePosixPath(scan.casefold())
        keys = [key for key in (str(path), path.name, path.stem) if key in aliases and key not in own]
        if keys and len(own) == 1:
            found[scan] = aliases[keys[0]]
    return found


def _differ(one: list[Part], other: list[Part], loaded: Callable[[Piece], np.ndarray]) -> bool:
    """Whether the metres that two scans share show different rock to every sensor that can tell."""
    verdicts = []
    for pair in product(one, other):
        if pair[0][0].bins.sensor == pair[1][0].bins.sensor:
            rows = [np.flatnonzero(piece.bins.hole == n) for piece, n in pair]
            metres = [piece.bins.metre[own] for (piece, _), own in zip(pair, rows, strict=True)]
            shared, *positions = np.intersect1d(metres[0], metres[1], return_indices=True)
            if len(shared) >= FEWEST_METRES:
                logs = [
                    _by_group(piece.bins.minerals, loaded(piece)[own[at]])
                    for (piece, _), own, at in zip(pair, rows, positions, strict=True)
                ]
                verdicts.append(_alike(*logs))
    return bool(verdicts) and not any(verdicts)


def _by_group(minerals: list[str], values: np.ndarray) -> dict[str, np.ndarray]:
    """Versions of the unmixing library disagree on species far more than on groups."""
    groups: dict[str, np.ndarray] = {"": np.zeros(len(values))}
    for name, column in zip(minerals, values.T, strict=True):
        groups[group_of(name)] = groups.get(group_of(name), 0) + column
    return groups


def _alike(one: dict[str, np.ndarray], other: dict[str, np.ndarray]) -> bool:
    """Holes in one district have much the same minerals, but only a second scan has them at the same depths."""
    a, b = (np.array([log.get(group, log[""]) for group in sorted(one | other)]) for log in (one, other))
    if np.abs(a - b).sum(axis=0).mean() < NEGLIGIBLE:
        return True
    a, b = (log - log.mean(axis=1, keepdims=True) for log in (a, b))
    return bool(np.vdot(a, b) > LEAST_CORRELATION * np.linalg.norm(a) * np.linalg.norm(b))
