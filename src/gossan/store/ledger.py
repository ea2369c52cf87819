"""What each chunk of a release was made from, and what came out."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LEDGER = "tiles.jsonl"


class Entry(NamedTuple):
    inputs: str  # fingerprint of all that went into the chunk
    digest: str = ""  # of its file; a chunk with no valid cell has none
    size: int = 0
    valid: int = 0
    low: float = 0.0
    high: float = 0.0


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
