"""Compare a staged release with the last: report what changed, and find drift that means a broken input."""

from typing import Any

from gossan.reports.changes import write_changes
from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.jobs import Finished
from gossan.stages.previous import Previous
from gossan.stages.prospectivity.movement import Movement
from gossan.stages.releasing.changes import changed_inputs, changed_tiles, rescaling
from gossan.store.files import write_json
from gossan.validations.drift import job_drift_gate, source_drift_gate


def compare(build: Build, sources: list[Ingested], jobs: list[Finished], movements: dict[str, Movement]) -> list[str]:
    """Write the change report, and return the signs of a broken input."""
    if not build.previous:
        return []
    inputs, previous, limits = changed_inputs(build, build.previous), build.comparable, build.project.releases
    changes: dict[str, Any] = {"previous": build.previous.release.id, "inputs": inputs, "layers": {}, "jobs": {}}
    gates = []
    if previous:
        # What a person changed on purpose is not drift.
        edited = {key.split(".")[1] for key in inputs["settings"] if "." in key and not key.endswith(".path")}
        standing = [each for each in sources if each.name in previous.manifest["sources"] and each.name not in edited]
        facts = {source.name: _source_facts(build, previous, source) for source in standing}
        gates += [source_drift_gate(name, *each, limits) for name, each in facts.items()]
        grew = len(standing) < len(previous.manifest["sources"] | build.project.sources) or bool(
            inputs["added"] and not inputs["removed"]
        )
        grew |= any(row["lost"] < -0.01 for tables, layers in facts.values() for row in [*tables, *layers])
        for job in jobs:
            if was := previous.record(job.kind, job.name):
                moved = movements.get(job.name) if job.kind == "prospectivity" else None
                gates.append(job_drift_gate(job.name, *_job_facts(was, job, moved, grew or job.name in edited), limits))
        public = [layer for source in sources if source.name not in build.confidential for layer in source.layers]
        changes["layers"] = {
            each.name: count for each in public if (count := len(changed_tiles(build, previous, each.array)))
        }
        changes["jobs"] = {name: moved.facts for name, moved in movements.items()}
    drift = [example for gate in gates for check in build.note(gate).checks for example in check.examples]
    changes |= {"comparable": bool(previous), "drift": drift, "tiles": len(build.tiles)}
    write_json(build.staging / "changes.json", changes)
    pictures = {name: moved.picture for name, moved in movements.items()}
    write_changes(
        build.staging / "changes.html",
        build.project,
        build.grid,
        changes,
        pictures,
        {job.name: job.record for job in jobs if job.kind == "prospectivity"},
    )
    return drift


def _lost(was: float, now: float) -> float:
    return 1 - now / was if was else 0.0


def _table(name: str, was: dict[str, int], now: dict[str, int]) -> dict[str, Any]:
    return {"name": name, "was": was["usable"], "now": now["usable"], "lost": _lost(was["usable"], now["usable"])}


def _source_facts(build: Build, previous: Previous, source: Ingested) -> tuple[list[dict], list[dict]]:
    was, now = previous.manifest["sources"][source.name], source.record
    tables = [_table(source.name, was["rows"], now["rows"])] if "rows" in was and "rows" in now else []
    layers, current = [], {layer.name: layer for layer in source.layers}
    for name, before in was["layers"].items():
        after, layer = now["layers"].get(name, before | {"coverage": 0}), current.get(name)
        share, factor = rescaling(build, previous, layer) if layer and layer.role in ("field", "gridded") else (0, 1)
        relabelled = bool(
            before["units"] and after["units"] and before["units"].casefold() != after["units"].casefold()
        )
        lost = _lost(before["coverage"], after["coverage"])
        layers.append({"name": name, "lost": lost, "share": share, "factor": factor, "relabelled": relabelled})
    return tables, layers


def _job_facts(was: dict[str, Any], job: Finished, moved: Movement | None, explained: bool) -> tuple[list[dict], dict]:
    before, now = was["rows"], job.record["rows"]
    tables = [_table(f"{job.name}.{role}", before[role], now[role]) for role in now if role in before]
    unexplained = moved.facts["percentile_moved"] if moved and not (explained or moved.facts["new_deposits"]) else 0
    return tables, {"name": job.name, "unexplained": unexplained}
