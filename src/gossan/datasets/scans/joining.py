"""Many files' bins as one archive."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gossan.datasets.scans import Scans
from gossan.datasets.scans.bins import Bins
from gossan.datasets.scans.minerals import GROUPS, SPECIES, plain
from gossan.datasets.units import DEEPEST
from gossan.errors import InputError

MAX_CELLS = 1_000_000_000  # 4 GB


class Piece(NamedTuple):
    scan: str  # the file or the package that it came from
    file: Path
    bins: Bins

    def abundance(self) -> np.ndarray:
        return self.bins.abundance(self.file)


Names = Mapping[tuple[str, str], str]  # each hole's final name, by its scan and its name there


def join(subject: str, pieces: Sequence[Piece], names: Names) -> tuple[Scans, int]:
    """The archive, and how many metres were read more than once. Their readings are averaged by length."""
    holes = sorted(set(names.values()))
    numbers = {hole: n for n, hole in enumerate(holes)}
    places = [
        np.array([numbers[names[scan, hole]] for hole in bins.holes])[bins.hole] * DEEPEST + bins.metre
        for scan, _, bins in pieces
    ]
    intervals, columns = np.unique(np.concatenate(places)), _columns(piece.bins for piece in pieces)
    if len(intervals) * len(columns) > MAX_CELLS:
        cause = f"has {len(intervals):,} metres of {len(columns)} minerals, over the limit of {MAX_CELLS:,} values"
        raise InputError(subject, cause, "Use 'by: group', or split the source.")
    archive = _Archive(len(intervals), list(columns))
    for piece, place in zip(pieces, places, strict=True):
        archive.add(np.searchsorted(intervals, place), piece)
    starts = np.searchsorted(intervals, np.arange(len(holes) + 1) * DEEPEST)
    minerals, sensors = list(columns.values()), [sensor for sensor, _ in columns]
    scans = Scans(holes, starts, (intervals % DEEPEST).astype(float), minerals, sensors, archive.abundance)
    return scans, int(archive.repeated.sum())


def require_one_level(pieces: Iterable[Piece]) -> None:
    """A hole logged by group would seem to lack every species, and the others every group."""
    scans: dict[bool, str] = {}
    for scan, _, bins in pieces:
        named = set(map(plain, bins.minerals))
        groups, species = named & (GROUPS.keys() - SPECIES), named & (SPECIES.keys() - GROUPS)
        if bool(groups) != bool(species):
            scans.setdefault(bool(groups), scan)
    if len(scans) == 2:
        raise InputError(scans[True], f"has mineral groups, where {scans[False]} has species", "Add 'by: group'.")


def _columns(all_bins: Iterable[Bins]) -> dict[tuple[str, str], str]:
    """One spelling of each sensor's minerals, in order."""
    spellings = defaultdict(set)
    for bins in all_bins:
        for name in bins.minerals:
            spellings[bins.sensor, plain(name)].add(name)
    return {column: min(spellings[column]) for column in sorted(spellings)}


class _Archive:
    def __init__(self, intervals: int, columns: list[tuple[str, str]]) -> None:
        self.abundance = np.full((intervals, len(columns)), np.nan, np.float32)
        self.repeated = np.zeros(intervals, bool)
        self._lengths: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(intervals))
        self._positions: dict[str, dict[str, int]] = defaultdict(dict)
        for n, (sensor, name) in enumerate(columns):
            self._positions[sensor][name] = n

    def add(self, rows: np.ndarray, piece: Piece) -> None:
        bins, values = piece.bins, piece.abundance()
        if not (positions := self._positions[bins.sensor]):  # the sensor named no mineral anywhere
            return
        first, own = min(positions.values()), np.array([positions[plain(name)] for name in bins.minerals], int)
        block = _spread(values, own - first, len(positions))
        target, length = self.abundance[:, first : first + len(positions)], bins.length
        while len(rows):  # aliases can bring two of a piece's holes to the same rows
            once = np.unique(rows, return_index=True)[1]
            self._average(target, self._lengths[bins.sensor], rows[once], block[once], length[once])
            rows, block, length = (np.delete(each, once, axis=0) for each in (rows, block, length))

    def _average(
        self, target: np.ndarray, read: np.ndarray, rows: np.ndarray, block: np.ndarray, length: np.ndarray
    ) -> None:
        again = np.flatnonzero(read[rows])
        earlier = read[rows[again]] / (read[rows[again]] + length[again])
        block[again] += (target[rows[again]] - block[again]) * earlier[:, None]
        target[rows] = block
        read[rows] += length
        self.repeated[rows[again]] = True


def _spread(values: np.ndarray, positions: np.ndarray, width: int) -> np.ndarray:
    """Columns at their positions among zeros. Two spellings of one mineral are summed."""
    placing = np.zeros((len(positions), width), np.float32)
    placing[np.arange(len(positions)), positions] = 1
    return values @ placing
