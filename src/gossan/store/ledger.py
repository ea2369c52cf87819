"""What each chunk of a release was made from, and what came out."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

from gossan.grid import Window

LEDGER = "tiles.jsonl"
RIM = 36  # cells: as far as features read


class Entry(NamedTuple):
    inputs: str  # fingerprint of all that went into the chunk
    digest: str = ""  # of its file; a chunk with no valid cell has none
    size: int = 0
    valid: int = 0
    low: float = 0.0
    high: float = 0.0
    rims: Sequence[str] = ()  # digests of its corners and sides, which are all that its neighbours read

    def digest_of(self, part: Window, tile: Window) -> str:
        """A digest that covers a part of the tile, and as little else as can be."""
        covering = (rim for rim, strip in zip(self.rims, rim_strips(tile), strict=False) if strip.overlap(part) == part)
        return self.digest if part == tile else next(covering, self.digest)


@cache
def rim_strips(tile: Window) -> list[Window]:
    """The four corners, and then the four sides."""
    ends = [(tile.top, RIM), (tile.bottom - RIM, RIM)], [(tile.left, RIM), (tile.right - RIM, RIM)]
    spans = [
        *product(*ends),
        *product(ends[0], [(tile.left, tile.width)]),
        *product([(tile.top, tile.height)], ends[1]),
    ]
    return [Window(top, left, height, width).overlap(tile) for (top, height), (left, width) in spans]


def read_ledger(folder: Path) -> dict[str, Entry]:
    """Entries by chunk. A line that a crash tore only means that its chunk is made again."""
    entries = {}
    with suppress(FileNotFoundError), (folder / LEDGER).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):
                chunk, *fields = json.loads(line)
                entries[chunk] = Entry(*fields)
    return entries


def append_to_ledger(folder: Path, entries: Mapping[str, Entry]) -> None:
    with (folder / LEDGER).open("a", encoding="utf-8") as ledger:
        ledger.writelines(json.dumps([chunk, *entry]) + "\n" for chunk, entry in entries.items())
