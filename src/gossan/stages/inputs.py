"""The files that a project reads, and their checksums."""

import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from gossan.config.files import File
from gossan.config.project import Project
from gossan.datasets.files import find, with_companions
from gossan.errors import blaming
from gossan.store.fingerprints import Checksums, fingerprint


class Inputs:
    def __init__(self, project: Project, folder: Path, work: Path) -> None:
        self._folder = folder
        self._checksums = Checksums(work / "checksums.json")
        outputs = [work.parent, folder / project.output]
        self._files = {file.path: find(file.path, folder, outputs) for file in _files_named_in(project)}
        self._parts = {file: with_companions(file) for files in self._files.values() for file in files}
        self.checksums: dict[str, str] = {}
        for part in (part for parts in self._parts.values() for part in parts):
            with blaming(part, "Check that you may read it.", OSError):
                self.checksums[self.name(part)] = self._checksums.of(part)
        self._checksums.save()

    def files(self, settings: File) -> dict[Path, str]:
        """The files that a setting stands for, with their names."""
        return {file: self.name(file) for file in self._files[settings.path]}

    def name(self, file: Path) -> str:
        """A file's path from the project file, which stays the same when the project is moved."""
        return Path(os.path.relpath(file, self._folder)).as_posix()

    def content(self, file: Path) -> str:
        return fingerprint([self._checksums.of(part) for part in self._parts[file]])

    def fingerprint(self, settings: File) -> str:
        return fingerprint(
            settings, [(str(file), name, self.content(file)) for file, name in self.files(settings).items()]
        )

    def changed(self) -> list[Path]:
        return self._checksums.changed()


def _files_named_in(settings: object) -> Iterator[File]:
    if isinstance(settings, File):
        yield settings
    if isinstance(settings, BaseModel | dict):
        for value in dict(settings).values():
            yield from _files_named_in(value)
