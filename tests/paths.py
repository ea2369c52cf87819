"""Resolve paths as a run does, without building anything."""

import io
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor

from support import CRS

from gossan.config.files import files_in
from gossan.config.project import Project
from gossan.datasets.inputs import Inputs, drop_copies, gather_inputs
from gossan.store.fingerprints import Checksums


def fetched(project, folder, work):
    """The inputs of one run, in which each source is fetched on a thread of its own."""
    run = uuid.uuid4().hex

    def fetch(name):
        checksums = Checksums(work / "checksums" / f"{name}.json")
        named = files_in(project.sources[name])
        return gather_inputs(named, folder, work / "copies", run, checksums, [work], among=files_in(project))

    work.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as threads:
        inputs = Inputs.joined(threads.map(fetch, project.sources))
    drop_copies(work / "copies", run)
    return inputs


def inputs_of(folder, *paths):
    """The inputs of a project with one source for each path, and those sources."""
    sources = {f"s{n}": {"kind": "raster", "path": path} for n, path in enumerate(paths)}
    project = Project(name="test", grid={"crs": CRS, "cell": 1, "area": [0, 0, 1, 1]}, sources=sources)
    return fetched(project, folder, folder / "out" / ".work"), list(project.sources.values())


def resolved(folder, *paths):
    """The local file behind each name."""
    inputs, sources = inputs_of(folder, *paths)
    return {name: file for source in sources for file, name in inputs.files(source).items()}


def contents(folder, *paths):
    return {name: file.read_bytes() for name, file in resolved(folder, *paths).items()}


def copies(folder):
    """The name and bytes of everything that has been downloaded or unpacked."""
    files = (folder / "out" / ".work" / "copies").rglob("*")
    return {file.name: file.read_bytes() for file in files if file.is_file() and file.name != "members.json"}


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()
