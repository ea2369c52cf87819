"""The tile engine: it brings arrays up to date, making only the tiles whose inputs have changed."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gossan.errors import InputError
from gossan.grid import Window
from gossan.store.arrays import Arrays
from gossan.store.files import link
from gossan.store.fingerprints import digest, fingerprint, software
from gossan.store.ledger import LEDGER, Entry, append_to_ledger, read_ledger, rim_strips
from gossan.store.workers import Call, Workers

Compute = Callable[[Window, list[str]], Iterable[tuple[str, np.ndarray]]]


class Step(NamedTuple):
    """A pure function of a tile and of what lies within its reach."""

    inputs: Callable[[Window], Mapping[str, str]]  # for each array, a fingerprint of all that it reads
    compute: Compute  # the tile's values for the arrays asked for; any that it leaves out are empty
    prepare: Callable[[], None] = lambda: None  # whole-source work, done first if any tile must be made


class Summary(NamedTuple):
    valid: int
    low: float
    high: float

    @property
    def extreme(self) -> float:
        return max(self.low, self.high, key=abs)


@dataclass(frozen=True)
class Donor:
    """A folder whose chunks can be taken over."""

    folder: Path
    entries: dict[str, Entry]
    trusted: bool  # else its chunks are read before they are used, since a crashed run never synced them

    @cached_property
    def _sealed(self) -> int:
        """When its ledger was finished. A chunk that is newer may have been edited in place."""
        return (self.folder / LEDGER).stat().st_mtime_ns

    def give(self, chunk: str, target: Path) -> bool:
        entry, file = self.entries[chunk], self.folder / chunk
        if not entry.digest:
            return True
        with suppress(FileNotFoundError):
            status = file.stat()
            untouched = self.trusted and status.st_mtime_ns <= self._sealed
            if status.st_size == entry.size if untouched else digest(file.read_bytes()) == entry.digest:
                link(file, target)
                return True
        return False


def donor(folder: Path, trusted: bool) -> Donor:
    return Donor(folder, read_ledger(folder), trusted)


class Engine:
    def __init__(self, arrays: Arrays, workers: Workers, published: list[Donor], others: list[Donor]) -> None:
        self.arrays, self.workers = arrays, workers
        self.entries: dict[str, Entry] = {}
        self.counts: dict[str, Counter[str]] = {}
        self.scope: dict[str, set[Window]] = {}  # by label, the only tiles to make; the rest stay as published
        self.stale: dict[str, set[Window]] = {}  # by array, the tiles that this left out of date
        self.durable: set[str] = set()  # chunks that were on disk for good before this run
        self._published, self._donors = published, published + others
        self._setting = fingerprint(software(), arrays.grid)
        self._tiles = cache(arrays.grid.tiles)
        self._make_folder = cache(lambda array: arrays.folder(array).mkdir(parents=True, exist_ok=True))

    def build(self, label: str, steps: Iterable[Step], tiles: Sequence[Window]) -> None:
        calls: list[Call] = []
        count = self.counts.setdefault(label, Counter(computed=0, reused=0))
        for step in steps:
            pending = len(calls)
            make, taken = partial(_make_tile, self.arrays, step.compute), dict[str, Entry]()
            for tile in tiles:
                keys = {array: digest(f"{self._setting}{own}".encode()) for array, own in step.inputs(tile).items()}
                wanted = {array: key for array, key in keys.items() if not self._take(array, tile, key, taken)}
                if wanted and label in self.scope and tile not in self.scope[label]:
                    self._leave_stale(tile, wanted, taken)
                    count["stale"] += 1
                elif wanted:
                    calls.append((make, tile, wanted, self._published_twins(tile, wanted)))
                    count["computed"] += 1
                else:
                    count["reused"] += 1
            self._record(taken)
            if len(calls) > pending:
                step.prepare()
        self.workers.run(label, calls, self._record)

    def digests(self, array: str, window: Window | None = None) -> list[str]:
        """What an array holds in a window, or anywhere, for the fingerprint of a step that reads it."""
        tiles = zip(self._tiles(window), self._entries(array, window), strict=True)
        return [entry.digest_of(tile.overlap(window or tile), tile) for tile, entry in tiles]

    def summary(self, array: str, window: Window | None = None) -> Summary:
        filled = [entry for entry in self._entries(array, window) if entry.valid]
        lows, highs = [entry.low for entry in filled], [entry.high for entry in filled]
        return Summary(sum(entry.valid for entry in filled), min(lows, default=0.0), max(highs, default=0.0))

    def _entries(self, array: str, window: Window | None) -> list[Entry]:
        chunks = (self.arrays.chunk(array, tile) for tile in self._tiles(window))
        return [self.entries.get(chunk, Entry("")) for chunk in chunks]

    def _take(self, array: str, tile: Window, key: str | None, taken: dict[str, Entry]) -> bool:
        """Take over a chunk that was made from these inputs or, given none, the one that was published."""
        self._make_folder(array)
        chunk = self.arrays.chunk(array, tile)
        for each in self._donors if key else self._published:
            entry = each.entries.get(chunk)
            if entry and key in (None, entry.inputs) and each.give(chunk, self.arrays.root / chunk):
                taken[chunk] = entry
                if each.trusted and entry.digest and (self.arrays.root / chunk).stat().st_nlink > 1:
                    self.durable.add(chunk)
                return True
        return False

    def _leave_stale(self, tile: Window, arrays: Iterable[str], taken: dict[str, Entry]) -> None:
        for array in arrays:
            self.stale.setdefault(array, set()).add(tile)
            if not self._take(array, tile, None, taken):
                cause = "is not in the last release, so a regional run cannot keep it"
                raise InputError(self.arrays.chunk(array, tile), cause, "Run once without --region.")

    def _published_twins(self, tile: Window, arrays: Iterable[str]) -> dict[str, Path]:
        """The last release's files for a tile by digest, so that an unchanged result is stored once."""
        chunks = [self.arrays.chunk(array, tile) for array in arrays]
        return {
            each.entries[chunk].digest: each.folder / chunk
            for each in self._published
            for chunk in chunks
            if chunk in each.entries
        }

    def _record(self, entries: dict[str, Entry]) -> None:
        self.entries |= entries
        append_to_ledger(self.arrays.root, entries)


def _make_tile(
    arrays: Arrays, compute: Compute, tile: Window, wanted: dict[str, str], twins: dict[str, Path]
) -> dict[str, Entry]:
    entries = {arrays.chunk(array, tile): Entry(key) for array, key in wanted.items()}
    for array, values in compute(tile, list(wanted)):
        valid = values.size - int(np.count_nonzero(np.isnan(values)))
        if array not in wanted or not valid:
            continue
        chunk, data = arrays.chunk(array, tile), arrays.encode(values)
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        rims = [digest(values[strip.within(tile)].astype(np.float32).tobytes())[:12] for strip in rim_strips(tile)]
        entries[chunk] = entry = Entry(wanted[array], digest(data), len(data), valid, low, high, rims)
        target, twin = arrays.root / chunk, twins.get(entry.digest)
        target.unlink(missing_ok=True)  # a retried task must not write through a link
        if twin and twin.exists() and twin.read_bytes() == data:
            link(twin, target)
        else:
            target.write_bytes(data)
    return entries
