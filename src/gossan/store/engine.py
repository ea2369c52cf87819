"""The tile engine: it brings arrays up to date, making only the tiles whose inputs have changed."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gossan.grid import Window
from gossan.store.arrays import Arrays
from gossan.store.files import link
from gossan.store.fingerprints import digest, fingerprint, software
from gossan.store.ledger import Entry, append_to_ledger, read_ledger
from gossan.store.workers import Call, Workers

Compute = Callable[[Window, list[str]], Iterable[tuple[str, np.ndarray]]]


class Step(NamedTuple):
    """A pure function of a tile and of what lies within its reach."""

    inputs: Callable[[Window], Mapping[str, str]]  # for each array, a fingerprint of all that it reads
    compute: Compute  # the tile's values for the arrays asked for; any that it leaves out are empty


class Summary(NamedTuple):
    valid: int
    low: float
    high: float

    @property
    def extreme(self) -> float:
        return max(self.low, self.high, key=abs)


class Donor(NamedTuple):
    """A folder whose chunks can be taken over."""

    folder: Path
    entries: dict[str, Entry]
    published: bool

    def give(self, chunk: str, target: Path) -> bool:
        entry, file = self.entries[chunk], self.folder / chunk
        if not entry.digest:
            return True
        with suppress(FileNotFoundError):
            # A crashed run's chunks were never synced, so they are read before they are trusted.
            if file.stat().st_size == entry.size if self.published else digest(file.read_bytes()) == entry.digest:
                link(file, target)
                return True
        return False


class Engine:
    def __init__(self, arrays: Arrays, workers: Workers, published: Path | None, attempts: list[Path]) -> None:
        self.arrays, self.workers = arrays, workers
        self.entries: dict[str, Entry] = {}
        self.counts: dict[str, Counter[str]] = {}
        self._published = [Donor(published, read_ledger(published), True)] if published else []
        self._donors = self._published + [Donor(folder, read_ledger(folder), False) for folder in attempts]
        self._setting = fingerprint(software(), arrays.grid)

    def build(self, label: str, steps: Iterable[Step], tiles: Sequence[Window]) -> None:
        calls: list[Call] = []
        count = self.counts.setdefault(label, Counter(computed=0, reused=0))
        for step in steps:
            make = partial(_make_tile, self.arrays, step.compute)
            for tile in tiles:
                wanted = self._reuse(tile, step.inputs(tile))
                count["computed" if wanted else "reused"] += 1
                if wanted:
                    calls.append((make, tile, wanted, self._published_twins(tile, wanted)))
        self.workers.run(label, calls, self._record)

    def digests(self, array: str, window: Window | None = None) -> list[str]:
        """What an array holds in a window, or anywhere, for the fingerprint of a step that reads it."""
        return [entry.digest for entry in self._entries(array, window)]

    def summary(self, array: str, window: Window | None = None) -> Summary:
        filled = [entry for entry in self._entries(array, window) if entry.valid]
        lows, highs = [entry.low for entry in filled], [entry.high for entry in filled]
        return Summary(sum(entry.valid for entry in filled), min(lows, default=0.0), max(highs, default=0.0))

    def _entries(self, array: str, window: Window | None) -> list[Entry]:
        chunks = (self.arrays.chunk(array, tile) for tile in self.arrays.grid.tiles(window))
        return [self.entries.get(chunk, Entry("")) for chunk in chunks]

    def _reuse(self, tile: Window, inputs: Mapping[str, str]) -> dict[str, str]:
        """Take over the chunks that were already made from these inputs, and return the rest."""
        wanted, reused = {}, {}
        for array, own in inputs.items():
            chunk, key = self.arrays.chunk(array, tile), digest(f"{self._setting}{own}".encode())
            target = self.arrays.root / chunk
            target.parent.mkdir(parents=True, exist_ok=True)
            for donor in self._donors:
                if (entry := donor.entries.get(chunk)) and entry.inputs == key and donor.give(chunk, target):
                    reused[chunk] = entry
                    break
            else:
                wanted[array] = key
        self._record(reused)
        return wanted

    def _published_twins(self, tile: Window, arrays: Iterable[str]) -> dict[str, Path]:
        """The last release's files for a tile by digest, so that an unchanged result is stored once."""
        chunks = [self.arrays.chunk(array, tile) for array in arrays]
        return {
            donor.entries[chunk].digest: donor.folder / chunk
            for donor in self._published
            for chunk in chunks
            if chunk in donor.entries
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
        entries[chunk] = entry = Entry(wanted[array], digest(data), len(data), valid, low, high)
        target, twin = arrays.root / chunk, twins.get(entry.digest)
        target.unlink(missing_ok=True)  # a retried task must not write through a link
        if twin and twin.exists() and twin.read_bytes() == data:
            link(twin, target)
        else:
            target.write_bytes(data)
    return entries
