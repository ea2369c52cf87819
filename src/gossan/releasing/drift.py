"""Compare a staged release with the last: report what changed, and find drift that means a broken input."""

from collections.abc import Callable, Iterator
from typing import Any

from gossan.errors import InputError
from gossan.reports.changes import write_changes
from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.jobs import Finished
from gossan.stages.previous import Previous
from gossan.stages.prospectivity.movement import Movement
from gossan.stages.releasing.changes import changed_inputs, changed_tiles, edited, job_changes, rescaling
from gossan.stages.releasing.holes import column_facts
from gossan.store.files import write_json
from gossan.store.release import damage
from gossan.validations.drift import (
    area_drift_gate,
    comparison_gate,
    holes_drift_gate,
    job_drift_gate,
    source_drift_gate,
)
from gossan.validations.gates import Gate

Facts = list[dict[str, Any]]


def compare(
    build: Build, sources: list[Ingested], jobs: list[Finished], measure: Callable[[], dict[str, Movement]]
) -> list[str]:
    """Write the change report, and return the signs of a broken input."""
    if not (previous := build.previous):
        return []
    inputs = changed_inputs(build, previous)
    more_files = bool(inputs["added"] and not inputs["removed"])
    try:
        movements = measure()
        gates = list(_gates(build, previous, sources, jobs, movements, more_files))
    except InputError:  # a damaged release must not stand in the way of a whole one
        if not (damaged := [name for folder in previous.folders for name in damage(folder)]):
            raise
        movements, gates = {}, [comparison_gate(previous.release.id, len(damaged))]
    drift = [example for gate in gates for check in build.note(gate).checks for example in check.examples]
    public = [source for source in sources if source.name not in build.confidential]
    layers = [layer for source in public for layer in source.layers] if build.comparable else []
    tables = [row for each in public for row in _source_tables(previous, each)]
    tables += [row for job in jobs for row in _job_tables(previous, job).values()]
    changes = {
        "previous": previous.release.id,
        "inputs": inputs,
        "comparable": bool(build.comparable),
        "drift": drift,
        "tables": {row["name"]: [row["was"], row["now"]] for row in tables if row["was"] != row["now"]},
        "tiles": len(build.tiles),
        "layers": {each.name: count for each in layers if (count := len(changed_tiles(build, previous, each.array)))},
        "jobs": {name: moved.facts for name, moved in movements.items()},
        "other_jobs": {job.folder: job_changes(build, previous, job) for job in jobs if job.kind != "prospectivity"},
    }
    write_json(build.staging / "changes.json", changes)
    pictures = {name: moved.picture for name, moved in movements.items()}
    records = {job.name: job.record for job in jobs if job.kind == "prospectivity"}
    write_changes(build.staging / "changes.html", build.project, build.grid, changes, pictures, records)
    return drift


def _gates(
    build: Build,
    previous: Previous,
    sources: list[Ingested],
    jobs: list[Finished],
    movements: dict[str, Movement],
    more_files: bool,
) -> Iterator[Gate]:
    """What a person changed on purpose is not drift. On other ground, only what has no grid can be compared."""
    limits, same_ground = build.project.releases, bool(build.comparable)
    grid, layout = previous.manifest["grid"], previous.manifest["settings"].get("grid")
    if not same_ground and grid and build.project.gridded and layout == build.project.recipe()["grid"]:
        yield area_drift_gate(_lost(grid["area_cells"], build.area_cells), limits)
    standing = [each for each in sources if not edited(build, previous, "sources", each.name)]
    grew = more_files or len(standing) < len(previous.manifest["sources"] | build.project.sources)
    for source in standing:
        tables, parts = _source_tables(previous, source), []
        if source.name in build.project.down_hole:
            parts = list(column_facts(build, previous, source.name))
            yield holes_drift_gate(source.name, tables, parts, limits)
        elif same_ground:
            parts = list(_layer_facts(build, previous, source))
            yield source_drift_gate(source.name, tables, parts, limits)
        grew |= any(row["lost"] < -0.01 for row in [*tables, *parts])
    for job in jobs:
        if previous.record(job.kind, job.name) and (same_ground or job.kind != "prospectivity"):
            moved = movements.get(job.name) if job.kind == "prospectivity" else None
            yield _job_gate(build, previous, job, None if grew else moved)


def _job_gate(build: Build, previous: Previous, job: Finished, moved: Movement | None) -> Gate:
    place = job.kind, job.name
    tables = [row for role, row in _job_tables(previous, job).items() if not edited(build, previous, *place, role)]
    explained = not moved or moved.facts["new_deposits"] or edited(build, previous, *place)
    scores = {"name": job.name, "unexplained": moved.facts["percentile_moved"] if moved and not explained else 0}
    return job_drift_gate(job.name, tables, scores, build.project.releases)


def _lost(was: float, now: float) -> float:
    return 1 - now / was if was else 0.0


def _tables(name: str, was: dict[str, Any], now: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The usable rows of each table that is in both. One that stands alone has no role."""
    counts = {role: (was[role]["usable"], now[role]["usable"]) for role in now if role in was}
    return {
        role: {"name": f"{name}.{role}" if role else name, "was": before, "now": after, "lost": _lost(before, after)}
        for role, (before, after) in counts.items()
    }


def _source_tables(previous: Previous, source: Ingested) -> Facts:
    """One by one, so that a small table cannot shrink unseen beside a large one."""
    was, now = (
        record.get("tables") or ({"": record["rows"]} if "rows" in record else {})
        for record in (previous.record("sources", source.name), source.record)
    )
    return list(_tables(source.name, was, now).values())


def _job_tables(previous: Previous, job: Finished) -> dict[str, dict[str, Any]]:
    return _tables(job.name, previous.record(job.kind, job.name).get("rows", {}), job.record["rows"])


def _layer_facts(build: Build, previous: Previous, source: Ingested) -> Iterator[dict[str, Any]]:
    current = {layer.name: layer for layer in source.layers}
    for name, before in previous.record("sources", source.name)["layers"].items():
        after, layer = source.record["layers"].get(name, before | {"coverage": 0}), current.get(name)
        share, factor = rescaling(build, previous, layer) if layer and layer.role in ("field", "gridded") else (0, 1)
        relabelled = len({each["units"].casefold() for each in (before, after) if each["units"]}) > 1
        lost = _lost(before["coverage"], after["coverage"])
        yield {"name": name, "lost": lost, "share": share, "factor": factor, "relabelled": relabelled}
