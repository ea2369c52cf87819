"""Take the confidential sources out of a staged release, and keep them where later runs can use them."""

from pathlib import Path
from typing import Any

from gossan.stages.build import Build
from gossan.stages.ingest import Ingested
from gossan.stages.jobs import Finished
from gossan.stages.prospectivity.features import STATISTICS
from gossan.store.arrays import Arrays
from gossan.store.files import write_json
from gossan.store.ledger import LEDGER, append_to_ledger
from gossan.store.release import CUBE, MANIFEST, write_checksums


def public_record(build: Build, source: Ingested) -> dict[str, Any]:
    """A source's record in the manifest. Ranges, fits and the names of units are all values."""
    if source.name not in build.confidential:
        return source.record
    return {"kind": source.record["kind"], "confidential": True, "layers": {}, "basis": "", "fit": {}}


def withhold(build: Build, sources: list[Ingested], jobs: list[Finished], folder: Path) -> None:
    layers = [layer for source in sources for layer in source.layers]
    hidden = {layer.name: layer for layer in layers if layer.source in build.confidential}
    if not hidden:
        return
    # A model's folder holds its layers' ranks, and an account of all the evidence that it was offered.
    offered = any(layer.role in STATISTICS for layer in hidden.values())
    models = [job for job in jobs if offered and job.kind == "prospectivity"]
    for name in [*(layer.array for layer in hidden.values()), *(f"{job.folder}/model" for job in models)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (build.staging / name).rename(folder / name)
    arrays = {layer.array for layer in hidden.values()}
    (build.staging / LEDGER).unlink()
    for root, private in ((build.staging, False), (folder, True)):
        entries = {
            chunk: entry
            for chunk, entry in build.engine.entries.items()
            if (chunk.rpartition("/")[0] in arrays) == private
        }
        append_to_ledger(root, entries)
        own = {layer.name: layer.attributes for layer in layers if (layer.name in hidden) == private}
        Arrays(root, build.grid).describe(CUBE, own, title=build.project.name)
    write_json(
        folder / MANIFEST, {"sources": {each.name: each.record for each in sources if each.name in build.confidential}}
    )
    write_checksums(folder)
