"""What every job leaves, and the one path that jobs without a grid take: plan, train if need be, produce.

Such a kind of job is the package `stages.<kind>`, whose `plan(build, name)` gives a `Plan`.
"""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from gossan.errors import InputError
from gossan.stages.build import Build
from gossan.store.files import link
from gossan.store.fingerprints import fingerprint, folder_digest, software


@dataclass(frozen=True)
class Plan:
    """A job whose inputs have passed their gates. Making one is cheap, since `gossan check` does it too."""

    basis: str  # of all that training depends on: the published model is kept while this stands
    inputs: str  # of all else that the products depend on
    train: Callable[[Path], None]  # fills the model's folder, metrics.json included
    produce: Callable[[Path, Path | None], None]  # fills the job's folder, given the last one if its model is the same
    files: Sequence[str] = ()  # that it must leave
    rows: dict[str, dict[str, int]] = field(default_factory=dict)  # what became of the rows of its own tables
    notes: Sequence[tuple[str, str]] = ()  # for `gossan check`


@dataclass(frozen=True)
class Finished:
    kind: str
    name: str
    record: dict[str, Any]  # for the manifest
    content: str  # a fingerprint of its results, but for those that are tiles
    files: Sequence[str]

    @property
    def folder(self) -> str:
        return f"{self.kind}/{self.name}"


def plan_job(build: Build, kind: str, name: str) -> Plan:
    return import_module(f"gossan.stages.{kind}").plan(build, name)


def run_job(build: Build, kind: str, name: str) -> Finished:
    plan, place = plan_job(build, kind, name), f"{kind}/{name}"
    last = build.previous.record(kind, name) if build.previous else {}
    published = build.previous.whole(place) if build.previous and not build.retrain else None
    inputs = fingerprint(plan.inputs, build.project.name, build.project.description)
    record: dict[str, Any] = {"rows": plan.rows, "basis": plan.basis, "inputs": inputs, "software": software()}
    stands = all(last.get(key) == record[key] for key in ("basis", "inputs", "software"))
    if published and (stands or build.engine.scope):  # a region has no meaning here, so these wait for a full run
        shutil.copytree(published, build.staging / place, copy_function=_share_chunks)
        record = last | {"rows": plan.rows, "training_due": not stands}
    elif build.engine.scope:
        raise InputError(name, "has no published result to keep", "Run once without --region.")
    else:
        record |= _place_model(build, kind, name, plan)
        same_model = all(last.get(key) == record[key] for key in ("model", "software"))
        plan.produce(build.staging / place, published if same_model else None)
    files = ["metrics.json", "report.html", *plan.files]
    return Finished(kind, name, record, fingerprint(record["model"], record["inputs"], record["software"]), files)


def _place_model(build: Build, kind: str, name: str, plan: Plan) -> dict[str, str]:
    kept, folder = build.kept(kind, name, plan.basis), build.staging / kind / name
    if kept and build.previous and (model := build.previous.whole(f"{kind}/{name}/model")):
        trained_in = kept["trained_in"]
    else:
        model, trained_in = build.cache.folder([kind, plan.basis], plan.train), build.staging.name
        shutil.rmtree(build.checkpoints, ignore_errors=True)
    install_model(model, folder)
    return {"model": folder_digest(model), "trained_in": trained_in}


def install_model(model: Path, folder: Path) -> None:
    shutil.copytree(model, folder / "model")
    shutil.copyfile(model / "metrics.json", folder / "metrics.json")


def _share_chunks(source: str, target: str) -> None:
    """Only Zarr's chunks are never changed in place by those who open them."""
    file = Path(source)
    is_chunk = file.parent.parent.suffix == ".zarr" and not file.name.startswith(".")
    (link if is_chunk else shutil.copyfile)(file, Path(target))
