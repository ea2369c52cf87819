"""The classified sites in figures for `metrics.json`, and in as much detail as a page can carry."""

from typing import Any

import numpy as np
import polars as pl
import shapely

from gossan.jobs.deposit_types.terranes import Terranes
from gossan.jobs.deposit_types.tracts import Permissive
from gossan.models.deposits.ensemble import REASONS

MOST_CONFIDENT, MOST_DOUBTFUL = 4000, 2000  # sites on the page
MOST_ROWS = 200
MOST_OUTLINES = 1000
DETAIL = 1500  # steps across the map, to which outlines are simplified
UNSHOWN = ("x", "y", "unrecognised", "in_tract")


def summary(
    sites: pl.DataFrame, puzzles: pl.DataFrame, tracts: Permissive | None, terranes: Terranes | None
) -> dict[str, Any]:
    confident, unknown = sites.filter("confident"), puzzles.filter(read_as="")
    figures: dict[str, Any] = {
        "sites": {
            "count": len(sites),
            "placed": sites["longitude"].count(),
            "confident": len(confident),
            "doubts": {doubt: len(sites.filter(doubt=doubt)) for doubt in REASONS[1:]},
            "by_type": _tally(confident["best_type"]),
            "by_group": _tally(confident["group"]),
        },
        "unrecognised": {
            role: {"count": len(own), "commonest": own.head(MOST_ROWS).select("field", "word", "records").to_dicts()}
            for role in ("sites", "training")
            for own in [unknown.filter(table=role)]
        },
    }
    if tracts:
        inside = pl.col("in_tract")
        shares = confident.group_by("group").agg(sites=inside.count(), inside=inside.sum(), share=inside.mean())
        by_group = shares.sort("group").rows_by_key("group", named=True, unique=True)
        figures["tracts"] = {"by_group": by_group, "exceptions": len(exceptions(sites)), "unmatched": tracts.unmatched}
    if terranes:
        figures["terranes"] = {"count": len(terranes.table), "sites": sites["terrane"].count(), "link": terranes.link}
    return figures


def exceptions(sites: pl.DataFrame) -> pl.DataFrame:
    """Confident sites outside the tracts of their type, farthest first."""
    return sites.filter(~pl.col("in_tract")).sort("km_to_tract", descending=True, maintain_order=True)


def details(
    sites: pl.DataFrame, puzzles: pl.DataFrame, tracts: Permissive | None, terranes: Terranes | None
) -> dict[str, Any]:
    largest = terranes.table.with_row_index().sort("sites", descending=True, maintain_order=True) if terranes else None
    outlines = []
    if terranes and largest is not None:
        outlines = _outlines(terranes.outlines[largest["index"].to_numpy()], largest["group"].to_list())
    elif tracts:
        order = np.argsort(-shapely.area(tracts.polygons), kind="stable")
        outlines = _outlines(tracts.polygons[order], [tracts.labels[n] for n in order])
    return {
        "shown": _sample(sites).to_dict(as_series=False),
        "outlines": outlines,
        "exceptions": exceptions(sites).head(MOST_ROWS).to_dicts() if tracts else [],
        "largest": [] if largest is None else largest.head(MOST_ROWS).to_dicts(),
        "corrections": puzzles.filter(pl.col("read_as") != "").head(MOST_ROWS).to_dicts(),
    }


def _tally(names: pl.Series) -> dict[str, int]:
    return dict(sorted(names.value_counts().rows(), key=lambda each: (-each[1], each[0])))


def _sample(sites: pl.DataFrame) -> pl.DataFrame:
    """Every site while they are few; else a fair share of each type. The confident come first, surest on top."""
    shuffled, kind = (
        sites.sample(fraction=1, shuffle=True, seed=0),
        pl.when("confident").then("best_type").otherwise("doubt"),
    )
    turns = shuffled.sort(pl.int_range(pl.len()).over(kind), maintain_order=True)
    chosen = [turns.filter("confident").head(MOST_CONFIDENT), turns.filter(~pl.col("confident")).head(MOST_DOUBTFUL)]
    ordered = pl.concat(chosen).sort(
        "confident", pl.col("doubt") != REASONS[1], "probability", descending=True, maintain_order=True
    )
    return ordered.drop(UNSHOWN, strict=False).with_columns(
        pl.col("longitude", "latitude").round(5), pl.col("^.*probability$", "fit").round(3)
    )


def _outlines(polygons: np.ndarray, labels: list[str]) -> list[dict[str, Any]]:
    """The first and largest, each as one line with breaks between its rings."""
    if not len(polygons):
        return []
    west, south, east, north = shapely.total_bounds(polygons)
    lines = []
    for shape, label in zip(polygons[:MOST_OUTLINES], labels, strict=False):
        rings = shapely.get_rings(shapely.get_parts(shape.simplify(max(east - west, north - south) / DETAIL)))
        points = [point for ring in rings for point in (*shapely.get_coordinates(ring).round(4).tolist(), (None, None))]
        lines.append({"label": label, "x": [x for x, _ in points], "y": [y for _, y in points]})
    return lines
