"""Which hole each scan is of. One hole may be scanned twice, and two holes may share a name."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, product
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
import polars as pl

from gossan.datasets.names import name_key
from gossan.datasets.scans.joining import Names, Piece
from gossan.datasets.scans.minerals import group_of

FEWEST_METRES = 5  # that can show two scans to be of different rock
LEAST_CORRELATION = 0.5
NEGLIGIBLE = 0.1  # a mean difference, summed over minerals
NEXT_TRAY = 5  # metres that may go unscanned between one scan of a hole and the next
MOST_PASSES = 4  # down one hole in one file; with more, its rows are merely in no order
PASS = "\0"  # between a hole's name and the number of a later pass

Part = tuple[Piece, int]  # and a position in its holes


class Scan(NamedTuple):
    """One pass down one hole, in one file or package."""

    file: str
    hole: str  # as `Passes` marked it

    @property
    def name(self) -> str:
        return self.hole.partition(PASS)[0]

    @property
    def is_first(self) -> bool:
        return PASS not in self.hole

    @property
    def label(self) -> str:
        return f"{self.name} ({self.file}{self.hole.removeprefix(self.name).replace(PASS, ', pass ')})"


class Passes:
    """Marks the rows in which a file goes down a hole again, since they may be of another hole of that name."""

    def __init__(self) -> None:
        self._last = pl.DataFrame(schema={"hole": pl.String, "top": pl.Float64, "returns": pl.Int64})

    def marked(self, batch: pl.DataFrame) -> pl.DataFrame:
        top = pl.col("top")
        rows = pl.concat([self._last, batch.select("hole", top.cast(pl.Float64), returns=pl.lit(0, pl.Int64))])
        returns = (top.diff() <= 1 - FEWEST_METRES).fill_null(False) + pl.col("returns")
        rows = rows.with_columns(returns=returns.cum_sum().over("hole"))
        self._last = rows.unique("hole", keep="last")
        rows = rows.tail(len(batch))
        # Sorting by depth deals two holes' rows together, and then most depths come twice.
        if (top_repeats := rows.filter((top.n_unique() <= 0.6 * pl.len()).over("hole"))["hole"]).len():
            dealt = pl.when(pl.col("hole").is_in(top_repeats.unique().implode()))
            rows = rows.with_columns(
                returns=dealt.then(pl.int_range(pl.len()).over("hole", "top")).otherwise("returns")
            )
        if not rows["returns"].max():
            return batch
        number = pl.col("returns") + 1
        later = (number > 1) & (number.max().over("hole") <= MOST_PASSES)
        return batch.with_columns(
            rows.select(hole=pl.when(later).then(pl.concat_str("hole", number, separator=PASS)).otherwise("hole"))[
                "hole"
            ]
        )


def name_holes(pieces: Sequence[Piece], aliases: Mapping[str, str], unique: bool = False) -> tuple[Names, list[str]]:
    """Each hole's final name, and the names that different holes may share. Those holes are named by their scans.

    An alias is the `name_key` of a hole's name, of a scan's label, or of the path or name of a scan of a single hole.
    """
    parts: dict[str, dict[Scan, list[Part]]] = defaultdict(lambda: defaultdict(list))
    by_file = _file_aliases(pieces, aliases)
    spellings = defaultdict(set)
    certain = set()
    for piece in pieces:
        for n, hole in enumerate(piece.bins.holes):
            scan = Scan(piece.scan, hole)
            own = aliases.get(name_key(scan.label))
            if own or (scan.is_first and scan.file in by_file):
                certain.add(scan)
            name = own or by_file.get(scan.file) or aliases.get(name_key(scan.name), scan.name)
            spellings[name_key(name)].add(name)
            parts[name_key(name)][scan].append((piece, n))
    loaded = lru_cache(8)(Piece.abundance)
    names: dict[tuple[str, str], str] = {}
    shared = []
    for key, scans in parts.items():
        name = min(spellings[key])
        doubted = not unique and len(scans) > 1 and not certain.issuperset(scans)
        if apart := doubted and (
            _has_gap(scans) or any(_differ(*two, loaded) for two in combinations(scans.values(), 2))
        ):
            shared.append(name)
        names |= {scan: scan.label if apart and scan not in certain else name for scan in scans}
    return names, sorted(shared)


def _file_aliases(pieces: Sequence[Piece], aliases: Mapping[str, str]) -> dict[str, str]:
    holes: dict[str, set[str]] = defaultdict(set)
    for piece in pieces if aliases else ():
        holes[piece.scan].update(name_key(Scan(piece.scan, hole).name) for hole in piece.bins.holes)
    found = {}
    for file, own in holes.items():
        path = PurePosixPath(file)
        keys = [key for key in map(name_key, (str(path), path.name, path.stem)) if key in aliases and key not in own]
        if keys and len(own) == 1:
            found[file] = aliases[keys[0]]
    return found


def _has_gap(scans: Mapping[Scan, list[Part]]) -> bool:
    """Whether files that give one name leave a gap between their depths, so that only the name joins them."""
    metres: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for scan, parts in scans.items():
        metres[name_key(scan.name)][scan.file] += [piece.bins.metre[piece.bins.hole == n] for piece, n in parts]
    for files in metres.values():
        tops, bases = np.sort([(own.min(), own.max() + 1) for own in map(np.concatenate, files.values())], axis=0).T
        if (tops[1:] - bases[:-1] > NEXT_TRAY).any():
            return True
    return False


def _differ(one: list[Part], other: list[Part], loaded: Callable[[Piece], np.ndarray]) -> bool:
    """Whether the metres that two scans share show different rock to every sensor that can tell."""
    verdicts = []
    for pair in product(one, other):
        if pair[0][0].bins.sensor == pair[1][0].bins.sensor:
            rows = [np.flatnonzero(piece.bins.hole == n) for piece, n in pair]
            metres = [piece.bins.metre[own] for (piece, _), own in zip(pair, rows, strict=True)]
            shared, *positions = np.intersect1d(metres[0], metres[1], return_indices=True)
            is_all = pair[0][0].scan != pair[1][0].scan and len(shared) == min(map(len, metres))
            if len(shared) >= FEWEST_METRES or is_all:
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
