"""Describe a staged release, check that it is whole, and publish it."""

import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.train import Job
from gossan.store.files import write_json
from gossan.store.fingerprints import fingerprint, versions
from gossan.store.releases import CUBE, FORMAT, MANIFEST, Release, Releases
from gossan.validations.edges import release_gate
from gossan.validations.rows import QUARANTINE, QUARANTINE_HEADER


def publish(build: Build, releases: Releases, run: str, sources: list[Ingested], jobs: list[Job]) -> Release:
    """The new release, or the last one if a run from the same inputs came to the same results."""
    previous = releases.latest()
    chunks = {chunk: entry.digest for chunk, entry in build.engine.entries.items()}
    results = fingerprint(
        chunks, {job.name: job.record["model"] for job in jobs}, [source.record for source in sources]
    )
    if previous and previous.manifest["fingerprints"] == {"run": run, "results": results}:
        return previous
    _gather_quarantine(build.quarantines, build.staging)
    build.require(release_gate(_staged_files(build, jobs)))
    row_counts = [source.record.get("rows", {}) for source in sources] + [
        rows for job in jobs for rows in job.labels.rows.values()
    ]
    manifest = {
        "format": FORMAT,
        "release": build.staging.name,
        "previous": previous and previous.id,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": build.project.recipe(),
        "grid": vars(build.grid) | {"area_cells": build.area_cells},
        "inputs": {name: {"sha256": checksum} for name, checksum in build.inputs.checksums.items()},
        "versions": versions(),
        "sources": {source.name: source.record for source in sources},
        "prospectivity": {job.name: job.record for job in jobs},
        "gates": [gate.model_dump() for gate in build.gates],
        "quarantined": sum(counts.get("quarantined", 0) for counts in row_counts),
        "tiles": build.engine.counts,
        "fingerprints": {"run": run, "results": results},
    }
    write_json(build.staging / MANIFEST, manifest)
    return releases.publish(build.staging)


def record_failure(build: Build, folder: Path) -> None:
    """Leave the gates' results and the quarantined rows where a person can read them."""
    folder.mkdir()
    write_json(folder / "gates.json", [gate.model_dump() for gate in build.gates])
    _gather_quarantine(build.quarantines, folder)


def _gather_quarantine(parts: Iterable[Path], folder: Path) -> None:
    with (folder / QUARANTINE).open("wb") as whole:
        whole.write(QUARANTINE_HEADER.encode())
        for part in parts:
            with part.open("rb") as rows:
                shutil.copyfileobj(rows, whole)


def _staged_files(build: Build, jobs: list[Job]) -> list[dict[str, Any]]:
    def size(file: Path) -> int:
        return file.stat().st_size if file.exists() else 0

    chunks = [
        {"file": chunk, "whole": size(build.staging / chunk) == entry.size}
        for chunk, entry in build.engine.entries.items()
    ]
    others = [build.staging / CUBE / ".zmetadata", build.staging / "sources.html"] + [
        job.folder / name
        for job in jobs
        for name in ["maps.zarr/.zmetadata", "score.tif", "metrics.json", "model/trees.npz"]
        + ["report.html"] * job.validated
    ]
    return chunks + [{"file": file, "whole": size(file) > 0} for file in others]
