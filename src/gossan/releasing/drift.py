"""Compare a staged release with the last: report what changed, and find drift that means a broken input."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from gossan.errors import InputError
from gossan.jobs import Kind
from gossan.jobs.protocol import Movement
from gossan.releasing.changes import changed_inputs, column_facts, edited, job_changes, rescaling
from gossan.releasing.publishing import Staged, StagedJob, StagedSource
from gossan.reports.changes import write_changes
from gossan.store.files import write_json
from gossan.store.manifest import Counts, Gate, SourceRecord
from gossan.store.release import Previous, damage
from gossan.validations.drift import (
    area_drift_gate,
    comparison_gate,
    holes_drift_gate,
    job_drift_gate,
    source_drift_gate,
)
from gossan.validations.log import GateLog

Facts = list[dict[str, Any]]


def compare(staged: Staged, previous: Previous, same_ground: bool, log: GateLog) -> list[str]:
    """Write the change report, and return the signs of a broken input."""
    inputs = changed_inputs(staged, previous)
    more_files = bool(inputs["added"] and not inputs["removed"])
    mapped = [each for each in staged.jobs if each.job.layers]
    try:
        movements = _movements(mapped, previous) if same_ground else {}
        gates = list(_gates(staged, previous, same_ground, movements, more_files))
    except InputError:  # a damaged release must not stand in the way of a whole one
        if not (damaged := [name for folder in previous.folders for name in damage(folder)]):
            raise
        movements = {}
        gates = [comparison_gate(previous.release.id, len(damaged))]
    drift = [example for gate in gates for check in log.note(gate).checks for example in check.examples]
    public = [source for source in staged.sources if not source.confidential]
    layers = [layer for source in public for layer in source.layers] if same_ground else []
    tiles = {layer.name: len(staged.ledger.changed_tiles(previous.ledger, layer.array)) for layer in layers}
    tables = [row for each in public for row in _source_tables(previous, each)]
    tables += [row for job in staged.jobs for row in _job_tables(previous, job).values()]
    changes = {
        "previous": previous.release.id,
        "inputs": inputs,
        "comparable": same_ground,
        "drift": drift,
        "tables": {row["name"]: [row["was"], row["now"]] for row in tables if row["was"] != row["now"]},
        "tiles": len(staged.area.tiles),
        "layers": {name: count for name, count in tiles.items() if count},
        "jobs": {name: moved.changes.model_dump() for name, moved in movements.items()},
        "other_jobs": {each.job.place: job_changes(previous, each) for each in staged.jobs if not each.job.layers},
    }
    changes = staged.withholding.changes(changes)
    write_json(staged.folder / "changes.json", changes)
    pictures = {name: moved.picture for name, moved in movements.items()}
    records = {each.job.name: each.record.model_dump() for each in mapped}
    write_changes(staged.folder / "changes.html", staged.project, staged.area.grid, changes, pictures, records)
    return drift


def _movements(jobs: list[StagedJob], previous: Previous) -> dict[str, Movement]:
    measured = {job.name: Kind(job.kind).movement.movement(job, record, previous) for job, record, _ in jobs}
    return {name: moved for name, moved in measured.items() if moved}


def _gates(
    staged: Staged, previous: Previous, same_ground: bool, movements: dict[str, Movement], more_files: bool
) -> Iterator[Gate]:
    """What a person changed on purpose is not drift. On other ground, only what has no grid can be compared."""
    project = staged.project
    was = previous.manifest
    if not same_ground and was.grid and project.gridded and was.settings.get("grid") == project.recipe()["grid"]:
        yield area_drift_gate(_lost(was.grid.area_cells, staged.area.cells), project.releases)
    standing = [each for each in staged.sources if not edited(project, previous, "sources", each.name)]
    grew = more_files or len(standing) < len(was.sources.keys() | project.sources.keys())
    for source in standing:
        tables = _source_tables(previous, source)
        parts = []
        if source.name in project.down_hole:
            parts = list(column_facts(staged.folder, previous, source.name))
            yield holes_drift_gate(source.name, tables, parts, project.releases)
        elif same_ground:
            parts = list(_layer_facts(staged, previous, source))
            yield source_drift_gate(source.name, tables, parts, project.releases)
        grew |= any(row["lost"] < -0.01 for row in [*tables, *parts])
    for each in staged.jobs:
        if was.job(each.job.place) and (same_ground or not each.job.layers):
            yield _job_gate(previous, each, movements.get(each.job.name) if each.job.layers and not grew else None)


def _job_gate(previous: Previous, staged: StagedJob, moved: Movement | None) -> Gate:
    job = staged.job
    changed = partial(edited, job.project, previous, job.kind, job.name)
    tables = [row for role, row in _job_tables(previous, staged).items() if not changed(role)]
    scores = {"name": job.name, "unexplained": moved.unexplained if moved and not changed() else 0}
    return job_drift_gate(job.name, tables, scores, job.project.releases)


def _lost(was: float, now: float) -> float:
    return 1 - now / was if was else 0.0


def _tables(name: str, was: Mapping[str, Counts], now: Mapping[str, Counts]) -> dict[str, dict[str, Any]]:
    """The usable rows of each table that is in both. One that stands alone has no role."""
    counts = {role: (was[role]["usable"], now[role]["usable"]) for role in now if role in was}
    return {
        role: {"name": f"{name}.{role}" if role else name, "was": before, "now": after, "lost": _lost(before, after)}
        for role, (before, after) in counts.items()
    }


def _source_tables(previous: Previous, source: StagedSource) -> Facts:
    """One by one, so that a small table cannot shrink unseen beside a large one."""

    def tables(record: SourceRecord | None) -> dict[str, Counts]:
        return (record.tables or ({"": record.rows} if record.rows else {})) if record else {}

    return list(
        _tables(source.name, tables(previous.manifest.sources.get(source.name)), tables(source.record)).values()
    )


def _job_tables(previous: Previous, staged: StagedJob) -> dict[str, dict[str, Any]]:
    was = previous.manifest.job(staged.job.place)
    return _tables(staged.job.name, was.rows if was else {}, staged.record.rows)


def _layer_facts(staged: Staged, previous: Previous, source: StagedSource) -> Iterator[dict[str, Any]]:
    current = {layer.name: layer for layer in source.layers}
    for name, before in previous.manifest.sources[source.name].layers.items():
        after = source.record.layers.get(name, before.model_copy(update={"coverage": 0}))
        layer = current.get(name)
        share, factor = rescaling(staged, previous, layer) if layer and layer.role in ("field", "gridded") else (0, 1)
        relabelled = len({each.units.casefold() for each in (before, after) if each.units}) > 1
        lost = _lost(before.coverage, after.coverage)
        yield {"name": name, "lost": lost, "share": share, "factor": factor, "relabelled": relabelled}
