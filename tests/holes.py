"""Read drillhole tables without a project around them."""

from collections import namedtuple
from pathlib import Path

import polars as pl

from gossan.config.drillholes import DrillholeTables
from gossan.stages.ingest.drillholes import Intake, open_holes, read

Read = namedtuple("Read", "holes gate facts quarantine")
TABLES = ("collars", "surveys", "assays", "lithology")


def read_files(scratch, folder, **settings):
    """A table is a path from `folder`, or its settings."""
    settings |= {key: {"path": settings[key]} for key in TABLES if isinstance(settings.get(key), str)}
    (out := Path(scratch) / f"read-{len(list(scratch.glob('read-*')))}").mkdir()

    def files(table):
        return {file: file.name for file in sorted(folder.glob(str(table.path)))}

    reading = read(Intake("holes", DrillholeTables(kind="drillholes", **settings), files, out))
    listed, quarantine = out / "quarantine.csv", []
    if listed.exists():
        rows = pl.read_csv(listed, has_header=False, infer_schema=False).rows()
        quarantine = [(file, int(row), reason) for _, file, row, _, _, reason in rows]
    return Read(open_holes(out) if reading.gate.passed else None, reading.gate, reading.facts, quarantine)


def read_texts(folder, **settings):
    """A table is its lines between semicolons, or those and its settings. The grid is local unless stated."""
    for key in set(TABLES) & set(settings):
        text, more = (settings[key], {}) if isinstance(settings[key], str) else settings[key]
        (folder / f"{key}.csv").write_text(text.replace("; ", "\n") + "\n", encoding="utf-8")
        settings[key] = {"path": f"{key}.csv", **more}
    return read_files(folder, folder, **{"crs": "local"} | settings)
