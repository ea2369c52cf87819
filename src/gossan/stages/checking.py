"""Read and validate a project's inputs in a temporary folder, and say what was understood."""

import re
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from gossan.config.deposit_types import Lists, Training
from gossan.config.files import Rows, Settings, files_in, listed
from gossan.config.prospectivity import Deposits, PredictedDeposits
from gossan.config.sources import DownHole, Formula, Survey
from gossan.datasets.crs import resolve_crs
from gossan.datasets.occurrences.layout import layout_of
from gossan.datasets.tables import Table, open_table
from gossan.datasets.tables.coordinates import DEGREES, PARTS
from gossan.datasets.tables.header import GEOGRAPHIC
from gossan.datasets.tables.table import simplified
from gossan.datasets.tables.zones import zones_of
from gossan.errors import GateError, GossanError, InputError, listing
from gossan.reports.sources import describe, describe_layer
from gossan.stages import area, cube, pipeline
from gossan.stages.build import AREA, Build
from gossan.stages.deposit_types.occurrences import SITE_ROLES, TRAINING_ROLES
from gossan.stages.ingest import Ingested, ingest
from gossan.stages.ingest.formulas import awaited, with_those_it_reads
from gossan.stages.ingest.rows import coordinate_columns
from gossan.stages.ingest.surveys import LINE_NAMES
from gossan.stages.inputs import Inputs
from gossan.stages.jobs import plan_job
from gossan.stages.prospectivity import ground
from gossan.stages.prospectivity.labels import read_labels
from gossan.store.releases import Releases
from gossan.validations.edges import training_gate
from gossan.validations.gates import Gate

MOST_TILES = 16
ROWS_SHOWN = 5
COLUMN_KEYS = ("x", "y", "column", "line", "size", "name")
Lines = Iterator[tuple[str, str]]


class _Quiet(pipeline.Runner):
    def gate(self, gate: Gate) -> None:
        pass


def check_project(file: Path, say: Callable[[str], None]) -> None:
    """One fault does not hide the next: every source is reported before the check fails."""
    request = pipeline.Request(file)
    project = request.project()
    with tempfile.TemporaryDirectory() as scratch, (releases := Releases(scratch)).writing():
        inputs = Inputs(project, file.absolute().parent, releases.work)
        with inputs.own_names():
            build, outline = pipeline.start(request, _Quiet(), project, releases, inputs)
            if outline:
                area.mark_area(build, outline)
                size = f"{build.grid.width:,} by {build.grid.height:,} cells of {build.grid.cell:g} m"
                say(f"Grid: {size}, with {build.area_cells:,} in the area")
        faults = [fault for title, lines in _parts(build) if (fault := _report(build, title, lines, say))]
    if faults:
        kind = GateError if all(isinstance(fault, GateError) for fault in faults) else GossanError
        raise kind("\n".join(map(str, faults)))
    say("\nEvery check passed.")


def _parts(build: Build) -> Iterator[tuple[str, Callable[[], Lines]]]:
    """Each thing to check, by its title, in the order of a run."""
    project, read = build.project, list[Ingested]()
    for name, holes in project.down_hole.items():
        yield f"{name} ({holes.kind})", partial(_down_hole, build, name)
    for name, source in sorted(project.gridded.items(), key=lambda named: isinstance(named[1], Formula)):
        yield f"{name} ({source.kind})", partial(_source, build, name, read)
    for kind, names in project.jobs.items():
        lines = _job if kind == "prospectivity" else partial(_plan, kind)
        yield from ((f"{name} ({kind})", partial(lines, build, name)) for name in names)
    if project.targets.exclude:
        yield "targets", partial(_exclusions, build)


def _report(build: Build, title: str, lines: Callable[[], Lines], say: Callable[[str], None]) -> GossanError | None:
    fault = None
    told: list[tuple[str, str]] = []
    build.quarantines.clear()
    try:
        with build.inputs.own_names():
            told.extend(lines())
    except GossanError as error:
        fault = error
    say(f"\n{title}")
    for label, text in [*told, *_quarantined(build.quarantines), *([("FAILED", str(fault))] if fault else [])]:
        say(
            textwrap.fill(
                text, 118, initial_indent=f"  {label:15} ", subsequent_indent=" " * 18, break_on_hyphens=False
            )
        )
    return fault


def _down_hole(build: Build, name: str) -> Lines:
    yield from _account(build, name, ingest(build, name).record)


def _waits(build: Build, settings: Settings) -> Lines:
    for section, name, _ in settings.references():
        if section == "sources" and name not in build.readings:
            yield "not checked", f"It needs {name}, which could not be read."


def _plan(kind: str, build: Build, name: str) -> Lines:
    if waits := list(_waits(build, build.project.jobs[kind][name])):
        yield from waits
        return
    plan = plan_job(build, kind, name)
    for table, rows in plan.rows.items():
        yield table, _row_counts(rows)
    yield from plan.notes
    yield from _unread(build, build.project.jobs[kind][name], {})


def _source(build: Build, name: str, read: list[Ingested]) -> Lines:
    source = ingest(build, name)
    yield from _account(build, name, source.record)
    tiles = build.tiles[:: -(-len(build.tiles) // MOST_TILES)]
    if isinstance(build.project.sources[name], Formula):
        if predictions := awaited(build, name, read):
            yield "not checked", f"It reads {predictions[0]}, which only a run can make."
            return
        gridders = with_those_it_reads(build, name, read)
        source.gridders.append(gridders[0])
    else:
        gridders = source.gridders
        read.append(source)
    cube.grid_layers(build, gridders, tiles)
    gate = cube.gate_layers(build, source, sum(build.engine.summary(AREA, tile).valid for tile in tiles))
    for layer, facts in source.record["layers"].items():
        yield "layer", f"{layer}: {describe_layer(facts)}"
    if tiles == build.tiles:
        build.require(gate)
    else:
        yield (
            "",
            f"These are estimates from {len(tiles)} of {len(build.tiles)} tiles, so only a run can pass or fail them.",
        )


def _job(build: Build, name: str) -> Lines:
    if isinstance(sites := build.project.prospectivity[name].deposits, PredictedDeposits):
        yield "deposits", f"They are predicted by {sites.path}, so only a run can count them."
    labels = read_labels(build, name, predicted=False)
    for role, rows in labels.rows.items():
        yield role, f"{len(getattr(labels, role)):,} cells"
        yield "rows", _row_counts(rows)
    yield from _unread(build, build.project.prospectivity[name], {})
    if isinstance(sites, Deposits):
        build.require(training_gate(name, [{"name": "deposit", "cells": len(labels.deposits), "file": sites.path}]))


def _exclusions(build: Build) -> Lines:
    yield "excluded", f"{len(ground.exclusions(build)):,} polygons"
    yield from _unread(build, build.project.targets, {})


def _account(build: Build, name: str, record: dict[str, Any]) -> Lines:
    files = [{key: value for key, value in file.items() if key != "unused"} for file in record.get("files", [])]
    yield from describe(record | {"files": files, "rows": None})
    for label, rows in (record.get("tables") or {"rows": record.get("rows")}).items():
        if rows:
            yield label, _row_counts(rows)
    yield from _unread(build, build.project.sources[name], record)


def _row_counts(rows: dict[str, int]) -> str:
    """As a sum. A row with one bad cell is still used, and so is one that lies just outside the area."""
    read, left_out, usable = (rows.get(state, 0) for state in ("read", "left_out", "usable"))
    faults = {state: count for state in ("quarantined", "outside") if (count := rows.get(state))}
    lost = read - left_out - usable
    if lost < 0:
        return f"{read:,} read = {left_out:,} left out + {read - left_out:,} that hold {usable:,} usable points"
    exact = lost == sum(faults.values())
    parts = {"left out": left_out, **(faults if exact else {" or ".join(faults) or "empty": lost}), "usable": usable}
    total = f"{read:,} read = " + " + ".join(f"{n:,} {state}" for state, n in parts.items() if n or state == "usable")
    kept = {"quarantined": "have a quarantined cell", "outside": "lie outside the area, within reach"}
    if extra := max(sum(faults.values()) - lost, 0):
        total += f"; {extra:,} of the usable {' or '.join(kept[state] for state in faults)}"
    return total


def _unread(build: Build, settings: Settings, record: dict[str, Any]) -> Lines:
    """The columns of each table that nothing takes. Readers that choose their own columns say which they left."""
    unused: dict[str, list[str]] = {}
    for file in record.get("files", []):
        if "unused" in file:  # one file may be read as two tables
            unused[file["file"]] = [each for each in unused.get(file["file"], file["unused"]) if each in file["unused"]]
    for rows in [] if isinstance(settings, DownHole) else files_in(settings):
        for file, name in build.inputs.files(rows).items():
            if isinstance(rows, Rows) and name not in unused:
                table = open_table(file, rows)
                taken = _taken(table, rows, record)
                unused[name] = [header for key, header in table.headers.items() if header and key not in taken]
    by_columns: dict[str, list[str]] = {}
    for name, headers in unused.items():
        by_columns.setdefault(listing(headers, sys.maxsize), []).append(name)
    yield from (("unused", f"{listing(names, 3)}: {columns}") for columns, names in by_columns.items() if columns)


def _taken(table: Table, settings: Rows, record: dict[str, Any]) -> set[str | None]:
    named = [name for key in COLUMN_KEYS for name in listed(getattr(settings, key, None)) if isinstance(name, str)]
    named += [*settings.where, *(column["column"] for column in record.get("columns", []))]
    named += [name for file in record.get("files", []) for name in file.get("coordinates", [])]
    keys = {table.geometry_column, *map(table.find, named)}
    with suppress(InputError):  # some tables need no place
        crs = resolve_crs(table.file, settings.crs, table.crs)
        x, y = coordinate_columns(table, crs)
        keys.update([x, y], zones_of(table, crs, x) if x else [])
    for key in filter(None, list(keys)):
        if degrees := DEGREES.fullmatch(simplified(table.headers[key])):
            parts = f"{degrees[1]}({'|'.join(PARTS)})"
            keys.update(each for each, header in table.headers.items() if re.fullmatch(parts, simplified(header)))
    if isinstance(settings, Survey) and not settings.line:
        keys.add(table.find(*LINE_NAMES))
    elif isinstance(settings, Deposits):
        keys.add(ground.name_column(table, settings))
    elif isinstance(settings, Lists):
        layout = layout_of(table, settings, TRAINING_ROLES if isinstance(settings, Training) else SITE_ROLES)
        keys.update(layout.minerals, layout.rocks, layout.single.values(), (table.find(*each) for each in GEOGRAPHIC))
    return keys


def _quarantined(files: Iterable[Path]) -> Lines:
    for file in files:
        for _, name, row, column, value, reason in pl.read_csv(
            file, glob=False, has_header=False, infer_schema=False, n_rows=ROWS_SHOWN
        ).rows():
            yield "quarantined", f"{name}, row {row}: {reason}" + (f" ('{value:.60}' in {column})" if value else "")
