"""Describe a staged release, check that it is whole, and publish it."""

import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.jobs import Finished
from gossan.stages.releasing.confidential import public_record, withhold
from gossan.stages.releasing.stac import write_item
from gossan.store.files import read_json, write_json
from gossan.store.fingerprints import fingerprint, versions
from gossan.store.release import CUBE, FORMAT, JOB_KINDS, MANIFEST, Release, damage, write_checksums
from gossan.store.releases import Releases
from gossan.validations.edges import release_gate
from gossan.validations.rows import QUARANTINE, QUARANTINE_HEADER


class Staged(NamedTuple):
    sources: list[Ingested]
    jobs: list[Finished]
    drift: list[str]


def publish(build: Build, releases: Releases, staged: Staged, run: str, region: str | None) -> Release:
    """The new release, or an earlier one that it would only repeat."""
    sources, jobs, drift = staged
    behind = bool(build.engine.stale or any(job.record.get("training_due") for job in jobs))
    chunks = {chunk: entry.digest for chunk, entry in build.engine.entries.items()}
    fingerprints = {
        "run": fingerprint(run, region) if behind else run,
        "results": fingerprint(chunks, {job.folder: job.content for job in jobs}),
    }
    for earlier in releases.current():
        same = {name for name, value in fingerprints.items() if earlier.manifest["fingerprints"][name] == value}
        if "results" in same and (behind or "run" in same) and not (build.retrain and damage(earlier.path)):
            return earlier
    held = _reasons_to_hold(build, releases, drift)
    build.require(release_gate(_staged_files(build, jobs)))
    withhold(build, sources, jobs, withheld := releases.withheld(build.staging.name))
    _gather_quarantine(build, build.staging, withheld)
    about = {"region": region, "stale": _stale(build), "held": held, "fingerprints": fingerprints}
    write_json(build.staging / MANIFEST, manifest := _manifest(build, sources, jobs) | about)
    write_item(build.staging, manifest)
    write_checksums(build.staging)
    return releases.publish(build.staging, bool(held), build.engine.durable)


def record_failure(build: Build, folder: Path, private: Path) -> None:
    """Leave the gates' results and the quarantined rows where a person can read them."""
    folder.mkdir()
    write_json(folder / "gates.json", [build.public(gate).model_dump() for gate in build.gates])
    if build.confidential:
        private.mkdir()
        write_json(private / "gates.json", [gate.model_dump() for gate in build.gates])
    _gather_quarantine(build, folder, private)


def _reasons_to_hold(build: Build, releases: Releases, drift: list[str]) -> list[str]:
    policy = build.project.releases.hold
    return [
        *(drift if policy != "never" else []),
        *["The project asks for every release to be promoted."] * (policy == "always"),
        *["The output was rolled back, and no release has been promoted since."] * releases.rolled_back,
    ]


def _manifest(build: Build, sources: list[Ingested], jobs: list[Finished]) -> dict[str, Any]:
    records = {source.name: public_record(build, source) for source in sources}
    rows = [
        *(record.get("rows", {}) for record in records.values()),
        *(each for job in jobs for each in job.record["rows"].values()),
    ]
    return {
        "format": FORMAT,
        "release": build.staging.name,
        "previous": build.previous and build.previous.release.id,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": build.project.recipe(),
        "grid": vars(build.grid) | {"area_cells": build.area_cells} if build.project.gridded else None,
        "inputs": {name: {"sha256": checksum} for name, checksum in build.inputs.checksums.items()},
        "versions": versions(),
        "sources": records,
        **{kind: {job.name: job.record for job in jobs if job.kind == kind} for kind in JOB_KINDS},
        "gates": [build.public(gate).model_dump() for gate in build.gates],
        "quarantined": sum(counts.get("quarantined", 0) for counts in rows),
        "tiles": build.engine.counts,
    }


def _stale(build: Build) -> dict[str, list[tuple[float, ...]]]:
    """By store, the bounds of the tiles that a regional run left out of date."""
    stores: dict[str, set] = {}
    for array, tiles in build.engine.stale.items():
        stores.setdefault(array.rpartition("/")[0], set()).update(tiles)
    return {store: [build.grid.bounds(tile) for tile in sorted(tiles)] for store, tiles in stores.items()}


def _gather_quarantine(build: Build, folder: Path, private: Path) -> None:
    def is_private(part: Path) -> bool:
        return read_json(part.with_name("reading.json"))["gate"]["subject"] in build.confidential

    parts = list(dict.fromkeys(build.quarantines))
    _concatenate((part for part in parts if not is_private(part)), folder)
    if build.confidential:
        _concatenate(filter(is_private, parts), private)


def _concatenate(parts: Iterable[Path], folder: Path) -> None:
    with (folder / QUARANTINE).open("wb") as whole:
        whole.write(QUARANTINE_HEADER.encode())
        for part in parts:
            with part.open("rb") as rows:
                shutil.copyfileobj(rows, whole)


def _staged_files(build: Build, jobs: list[Finished]) -> list[dict[str, Any]]:
    def size(file: Path) -> int:
        return file.stat().st_size if file.exists() else 0

    entries = build.engine.entries
    chunks = [{"file": chunk, "whole": size(build.staging / chunk) == entry.size} for chunk, entry in entries.items()]
    names = ["sources.html", *(f"{job.folder}/{name}" for job in jobs for name in job.files)]
    names += [f"{CUBE}/.zmetadata"] * bool(build.project.gridded)
    return chunks + [{"file": name, "whole": size(build.staging / name) > 0} for name in names]
