"""One published release, and the latest as a run sees it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gossan.errors import InputError, as_input_error, listing, suggestion
from gossan.grid import NO_GRID
from gossan.store.arrays import Arrays
from gossan.store.files import files_under, read_json, write_json
from gossan.store.fingerprints import digest, sha256
from gossan.store.ledger import LEDGER, Ledger, read_ledger
from gossan.store.manifest import FORMAT, JOB_KINDS, Manifest, SourceRecord

if TYPE_CHECKING:
    import xarray as xr

MANIFEST = "manifest.json"
CHECKSUMS = "checksums.json"
CUBE = "cube.zarr"
BASELINES = "baselines"
# All that is published of a job's maps if anything that it reads is confidential. Contributions follow their layers,
# and one that is left out is the score less the others. Coverage and novelty show where the data lie.
PUBLIC_MAPS = ("score", "percentile", "uncertainty")


@dataclass(frozen=True, eq=False)
class Release:
    """It never changes, whatever is published after it is opened."""

    path: Path

    def __eq__(self, other: object) -> bool:
        """The library's richer class of release equals this one."""
        return isinstance(other, Release) and self.path == other.path

    def __hash__(self) -> int:
        return hash(self.path)

    @property
    def id(self) -> str:
        return self.path.name

    @cached_property
    def manifest(self) -> dict[str, Any]:
        file = self.path / MANIFEST
        with as_input_error(file, "Promote another release, or restore this one.", OSError, ValueError):
            manifest = read_json(file)
        if manifest["format"] > FORMAT:
            raise InputError(self.path, "was written by a newer Gossan", "Upgrade Gossan to use it.")
        return manifest

    @cached_property
    def record(self) -> Manifest:
        """The manifest, as a typed record."""
        return Manifest.model_validate(self.manifest)

    @property
    def jobs(self) -> list[str]:
        """Each as `kind/name`. The methods below also take the name alone, where only one job has it."""
        return [f"{kind}/{name}" for kind in JOB_KINDS for name in self.manifest[kind]]

    @property
    def reported_jobs(self) -> list[str]:
        """Those that have metrics. A job with confidential sites publishes only its maps."""
        return [job for job in self.jobs if job not in self.manifest.get("withheld", ())]

    @property
    def cube(self) -> xr.Dataset:
        """The evidence: one (y, x) variable per layer."""
        if not self.manifest["grid"]:
            raise InputError(self.path, "has no cube", "Its project has no source to grid.")
        return _open_zarr(self.path / CUBE)

    def maps(self, job: str) -> xr.Dataset:
        """A prospectivity job's `score`, in log-odds, and its other maps, on (y, x)."""
        return _open_zarr(self.folder(job, "prospectivity") / "maps.zarr")

    def blocks(self, job: str) -> xr.Dataset:
        """A block model's rock types, their probabilities, and grades in ppm, on (z, y, x)."""
        return _open_zarr(self.folder(job, "block_models") / "blocks.zarr")

    def grades(self, job: str) -> xr.Dataset:
        """A core-grade job's predictions for each scanned metre."""
        return _open_zarr(self.folder(job, "core_grades") / "grades.zarr")

    def metrics(self, job: str) -> dict[str, Any]:
        """A job's `metrics.json`, which holds its held-out figures."""
        with as_input_error(f"{job}'s metrics", "If it is confidential, open it with private=True.", FileNotFoundError):
            return read_json(self.folder(job) / "metrics.json")

    def folder(self, job: str, kind: str = "") -> Path:
        names = {each: each.partition("/")[2] for each in self.jobs if each.startswith(kind)}
        found = [each for each, name in names.items() if job in (each, name)]
        if not found and any(job in (each, each.partition("/")[2]) for each in self.manifest.get("withheld", ())):
            raise InputError(self.path, f"withholds '{job}', which is confidential", "Open it with private=True.")
        if not found:
            raise InputError(self.path, f"has no {kind and f'{kind} '}job '{job}'", suggestion(job, names.values()))
        if len(found) > 1:
            raise InputError(self.path, f"has several jobs called '{job}'", f"Give one of {listing(found)}.")
        return self.path / found[0]


def _open_zarr(path: Any) -> xr.Dataset:
    """At a `Path`, or at an `ObjectPath` in S3."""
    import xarray as xr

    return xr.open_zarr(path if isinstance(path, Path) else path.zarr_store())


def write_checksums(folder: Path) -> None:
    """Chunks have their digests in the ledger. Everything else, the ledger included, gets one here."""
    chunks = read_ledger(folder / LEDGER)
    names = [file.relative_to(folder).as_posix() for file in files_under(folder)]
    write_json(folder / CHECKSUMS, {name: _sha256(folder / name) for name in names if name not in chunks})


def damage(folder: Path, under: str = "") -> list[str]:
    """The files of a release, or of one part of it, that are missing or are not as they were published."""
    try:
        checksums = read_json(folder / CHECKSUMS)
    except (OSError, ValueError):
        return [CHECKSUMS]
    files = [name for name, known in checksums.items() if name.startswith(under) and _sha256(folder / name) != known]
    chunks = {name: entry.digest for name, entry in read_ledger(folder / LEDGER).items() if name.startswith(under)}
    return files + [name for name, known in chunks.items() if _digest(folder / name) != known]


def _sha256(file: Path) -> str:
    with suppress(OSError):
        return sha256(file)
    return ""


def _digest(file: Path) -> str:
    with suppress(OSError):
        return digest(file.read_bytes())
    return ""


@dataclass(frozen=True)
class Previous:
    public: Release
    withheld: Path  # its private copy, if anything is confidential

    @cached_property
    def release(self) -> Release:
        """The private copy, if that is a whole release. Gossan 0.1.0 kept only the confidential parts there."""
        whole = (self.withheld / MANIFEST).exists() and "withheld" in self.public.manifest
        return Release(self.withheld) if whole else self.public

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in dict.fromkeys([self.release.path, self.withheld]) if folder.exists()]

    @cached_property
    def manifest(self) -> Manifest:
        public = self.release.record
        file = self.withheld / MANIFEST
        withheld = read_json(file)["sources"] if file.exists() else {}
        sources = {name: SourceRecord.model_validate(record) for name, record in withheld.items()}
        return public.model_copy(update={"sources": public.sources | sources})

    @cached_property
    def arrays(self) -> Arrays:
        return Arrays(self.release.path, self.manifest.grid.grid if self.manifest.grid else NO_GRID, self.withheld)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.arrays, read_ledger(*(folder / LEDGER for folder in self.folders)))

    def and_earlier(self) -> Iterator[Previous]:
        """This release, and then those before it that are still kept, newest first."""
        for folder in sorted(self.public.path.parent.iterdir(), reverse=True):
            if folder.name <= self.release.id and (folder / MANIFEST).exists():
                yield Previous(Release(folder), self.withheld.with_name(folder.name))

    def whole(self, name: str) -> Path | None:
        """One of its folders, unless that is missing or damaged."""
        return next(
            (root / name for root in self.folders if (root / name).exists() and not damage(root, f"{name}/")), None
        )
