"""Read drillhole tables without a project around them."""

from collections import namedtuple
from pathlib import Path

import numpy as np
import polars as pl
from support import CRS, centres

from gossan.config.drillholes import DrillholeTables
from gossan.sources.drillholes import Intake, open_holes, read

Read = namedtuple("Read", "holes gate facts quarantine")
TABLES = ("collars", "surveys", "assays", "lithology")


def drill(survey, places, grades, **settings):
    """One 20 m assay in each hole, beneath cover that deepens by a metre with each row."""
    names, (x, y), cover = [f"H{n}" for n in range(len(places))], centres(*places.T), places[:, 0].clip(1, 99)
    logs = {
        "from": np.r_[0 * cover, cover],
        "to": np.r_[cover, cover + 20],
        "rock": np.repeat(["Sand", "gd"], len(names)),
    }
    survey.sources["holes"] = {
        "kind": "drillholes",
        "crs": CRS,
        "collars": {"path": survey.table("collars.csv", hole=names, x=x, y=y, z=0)},
        "assays": {
            "path": survey.table("assays.csv", hole=names, depth_from=cover, depth_to=cover + 20, Cu_ppm=grades)
        },
        "lithology": {"path": survey.table("rocks.csv", hole=names * 2, **logs)},
    }
    survey.sources["found"] = {"kind": "hole_summaries", "drillholes": "holes", **settings}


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
