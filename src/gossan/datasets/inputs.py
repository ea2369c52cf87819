"""The files that a project reads, wherever they come from, and their checksums."""

import os
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from gossan.config.core_scans import CoreScans
from gossan.config.files import File, Settings, files_in
from gossan.config.locations import Location
from gossan.config.project import Project
from gossan.datasets import archives, remote
from gossan.datasets.files import find, with_companions
from gossan.datasets.shelf import Shelf
from gossan.errors import GossanError, InputError, TransientError, blaming
from gossan.store.fingerprints import Checksums, fingerprint

MAX_NESTING = 3
PACKAGES = "**/*.[tT][sS][gG]"  # what a folder of core scans stands for


class Inputs:
    def __init__(self, project: Project, folder: Path, work: Path, *outputs: Path) -> None:
        self._folder, self._outputs = folder, [*outputs, work, folder / project.output]
        self._checksums = Checksums(work / "checksums.json")
        self._shelf = Shelf(work / "copies")
        named = {_key(file): file for file in files_in(project)}
        self._missed: dict[Hashable, dict[str, str]] = {}
        with self.own_names():
            try:
                self._files = {key: self._gather(file) for key, file in named.items()}
                self._require_settled()
                self._shelf.drop_unused()
            finally:
                self._shelf.save()
            self._parts = {file: with_companions(file) for files in self._files.values() for file in files}
        self.checksums = {self.name(part): self._checksum(part) for parts in self._parts.values() for part in parts}
        self._checksums.save()

    def files(self, settings: File) -> dict[Path, str]:
        """The local files that a setting stands for, with their names."""
        return {file: self.name(file) for file in self._files[_key(settings)]}

    def missed(self, settings: File) -> dict[str, str]:
        """The holes that a harvest could not bring up to date, and why."""
        return self._missed.get(_key(settings), {})

    def name(self, file: Path) -> str:
        """A file's URL, or its path from the project file, which stays the same when the project is moved."""
        return self._shelf.names.get(file) or Path(os.path.relpath(file, self._folder)).as_posix()

    def content(self, file: Path) -> str:
        return fingerprint([self._checksum(part) for part in self._parts[file]])

    def fingerprint(self, settings: Settings) -> str:
        """Of these settings, and of every file that they name."""
        named = [each for file in files_in(settings) for each in self.files(file).items()]
        return fingerprint(settings, [(str(file), name, self.content(file)) for file, name in named])

    def changed(self) -> list[Path]:
        return self._checksums.changed()

    @contextmanager
    def own_names(self) -> Iterator[None]:
        """Readers see only local copies. Make their complaints name the URL or the member instead."""
        try:
            yield
        except GossanError as error:
            if names := {str(file): name for file, name in self._shelf.names.items()}:
                copies = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
                error.args = tuple(copies.sub(lambda found: names[found[0]], str(part)) for part in error.args)
            raise

    def _gather(self, settings: File) -> list[Path]:
        if not isinstance(settings, CoreScans):
            return self._resolve(settings.path)
        if settings.nvcl and settings.path.url:
            from gossan.datasets.nvcl import harvest

            files, self._missed[_key(settings)] = harvest(settings.path.url, settings.nvcl, self._shelf)
            return files
        found = self._resolve(settings.path)
        return [each for file in found for each in (find(PACKAGES, file, self._outputs) if file.is_dir() else [file])]

    def _resolve(self, path: Location) -> list[Path]:
        if url := path.url:
            outer, inner = (url.path, url.member) if url.member else archives.split(url.path)
            found = remote.fetch(replace(url, path=outer, member=""), self._shelf)
            inner = inner if url.scheme == "s3" else unquote(inner)
        else:
            outer, inner = archives.split(path.replace("\\", "/"))
            if (self._folder / outer).is_dir():  # a folder that kept its archive's name
                outer, inner = path, ""
            found = find(outer, self._folder, self._outputs)
        return [dataset for file in found for dataset in self._opened(file, inner)]

    def _opened(self, file: Path, inside: str, depth: int = 0) -> list[Path]:
        """The datasets that `inside` names in an archive. Any other file stands for itself."""
        if archives.is_archive(file.name) and file.is_file():
            if depth == MAX_NESTING:
                raise InputError(file, f"is inside {MAX_NESTING} other archives", "Unpack it yourself.")
            pattern, deeper = archives.split(inside)
            members = archives.unpack(file, self.name(file), self._checksum(file), pattern, self._shelf)
            return [dataset for member in members for dataset in self._opened(member, deeper, depth + 1)]
        if archives.is_compressed(file):
            parts = [part for part in with_companions(file) if part in self._shelf.used or not self._shelf.holds(part)]
            names = {part: self.name(part) for part in parts}
            return [archives.decompress(names, [self._checksum(part) for part in parts], self._shelf)]
        return [file]

    def _require_settled(self) -> None:
        """What was unpacked from a changing archive would be kept under a checksum that is not its own."""
        if changed := self.changed():
            self._shelf.used.clear()
            self._shelf.drop_unused()
            raise TransientError(changed[0], "changed while it was being read", "Run again once it is complete.")

    def _checksum(self, file: Path) -> str:
        if copy := self._shelf.used.get(file):
            return copy.sha256
        with blaming(file, "Check that you may read it.", OSError):
            return self._checksums.of(file)


def _key(settings: File) -> Hashable:
    """Two URLs can look alike once their queries are hidden, and two harvests of one service can differ."""
    path = settings.path.url or settings.path
    return (path, fingerprint(settings.nvcl)) if isinstance(settings, CoreScans) else path
