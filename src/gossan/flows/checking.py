"""Read and validate a project's inputs in a temporary folder, and say what was understood."""

import tempfile
import textwrap
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from gossan.config.files import Settings
from gossan.config.prospectivity import Deposits, PredictedDeposits
from gossan.config.sources import Formula
from gossan.errors import GateError, GossanError
from gossan.reports.sources import describe, describe_layer
from gossan.stages import area, cube, pipeline
from gossan.stages.build import AREA, Build
from gossan.sources import Ingested, ingest
from gossan.sources.formulas import awaited, with_those_it_reads
from gossan.datasets.inputs import Inputs
from gossan.stages.jobs import plan_job
from gossan.jobs.prospectivity import ground
from gossan.jobs.prospectivity.labels import read_labels
from gossan.store.releases import Releases
from gossan.validations.edges import training_gate
from gossan.validations.gates import Gate

MOST_TILES = 16
ROWS_SHOWN = 5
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
    yield from describe(ingest(build, name).record)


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
        yield from ((table, text) for _, text in describe({"rows": rows}))
    yield from plan.notes


def _source(build: Build, name: str, read: list[Ingested]) -> Lines:
    source = ingest(build, name)
    yield from describe(source.record)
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
        yield from describe({"rows": rows})
    if isinstance(sites, Deposits):
        build.require(training_gate(name, [{"name": "deposit", "cells": len(labels.deposits), "file": sites.path}]))


def _exclusions(build: Build) -> Lines:
    yield "excluded", f"{len(ground.exclusions(build)):,} polygons"


def _quarantined(files: Iterable[Path]) -> Lines:
    for file in files:
        for _, name, row, column, value, reason in pl.read_csv(
            file, glob=False, has_header=False, infer_schema=False, n_rows=ROWS_SHOWN
        ).rows():
            yield "quarantined", f"{name}, row {row}: {reason}" + (f" ('{value:.60}' in {column})" if value else "")
