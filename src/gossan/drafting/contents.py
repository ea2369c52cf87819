"""Account for every file in a folder and its archives, and join those of one layout."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np

from gossan.datasets import archives, files
from gossan.datasets.archives import LINK
from gossan.datasets.download_cache import DownloadCache
from gossan.datasets.inputs import MAX_NESTING
from gossan.drafting import drilling
from gossan.drafting.found import LEFT_OUT, Found
from gossan.drafting.inspection import QUANTITIES, inspect_file
from gossan.errors import InputError
from gossan.store.files import files_under

MANY, TRIED = 100, 8  # of so many files of one type in one folder, so many are opened first
MOST_NAMED = 20  # that are left out of one folder for one reason
LAND_USE = "habitat|heritage|indigenous|parks?|reserves?|roads?|states|tenements?|towns?|water"
# Tables of one layout differ in kind where their paths differ in these words.
TELLING = re.compile(
    r"soil|stream|sediment|rock|chip|till|lake|laterite|calcrete|lag|water|plant|horizon|top|sub"
    rf"|(?:zone|mga|utm|z)[ _-]?\d+|{'|'.join(QUANTITIES.values())}"
)
SURVEYS = ("geochem", "survey")
Item = TypeVar("Item")


@dataclass(frozen=True)
class Holder:
    """A folder, or an archive whose members are unpacked to `root` as they are needed."""

    prefix: str  # of its files' paths in the draft
    root: Path
    sizes: archives.Members
    cache: DownloadCache
    archive: Path | None = None
    depth: int = 0

    def fetch(self, names: list[PurePosixPath]) -> None:
        if self.archive:
            parts = {part: self.sizes[part] for part in files.with_listed_parts(names, self.sizes)}
            archives.extract(self.archive, self.prefix, parts, self.root, self.cache)


def inspect_folder(folder: Path, scratch: Path, start: Path) -> list[Found]:
    """What each file is, or why it is left out. `start` leads from the draft to the folder."""
    outputs = {pointer.parent for pointer in folder.rglob("latest.json")}
    own = (file for file in files_under(folder) if outputs.isdisjoint(file.parents) and file.is_file())
    sizes = {PurePosixPath(file.relative_to(folder).as_posix()): file.stat().st_size for file in own}
    found = list(_contents(Holder("", folder.absolute(), sizes, DownloadCache(scratch / "copies"))))
    drilling.tell_by_cells(found)
    for each in found:
        if each.role == "source" and each.named(LAND_USE):
            each.leave_out("by its name, it is land use and not evidence")
    everything = list(dict.fromkeys(PurePosixPath(each.path) for each in found))
    return drilling.gather([*_joined(found, everything), *_sampled_ground(found, everything)], start)


def left_out(found: list[Found]) -> Iterator[str]:
    """Each path with its reason. A long run of files with one reason takes one line."""
    unused = [each for each in found if each.role == LEFT_OUT]
    for alike in _grouped(unused, lambda each: (each.reason, _kind(PurePosixPath(each.path)))):
        if len(alike) > MOST_NAMED:
            yield f"{_pattern([each.path for each in alike])} ({len(alike):,} files): {alike[0].reason}"
        else:
            for each in alike:
                layer = f", layer {each.settings['layer']}" if "layer" in each.settings else ""
                yield f"{each.path}{layer}: {each.reason}"


def _contents(holder: Holder) -> Iterator[Found]:
    listed = files.with_folders(name for name in holder.sizes if not name.name.startswith((".", "~$")))
    names = files.datasets(listed)
    stems = {_stem(name) for name in names}
    strays = (name for name in listed if _stem(name) not in stems and not files.ARCINFO_TABLES.fullmatch(name.name))
    reasons = dict.fromkeys(strays, "it goes with a dataset that is not here")
    for name in names:
        if holder.sizes.get(name) == LINK:
            reasons[name] = "it is a link"
        elif archives.PAPERWORK.fullmatch(name.name) or name.suffix.lower() in (*archives.PICTURES, ".yaml", ".yml"):
            reasons[name] = "it is a document or a picture, not data"
        elif name.suffix.lower() == ".tsg":
            reasons[name] = ""
    for name, reason in reasons.items():
        yield Found(f"{holder.prefix}{name}", LEFT_OUT if reason else "scans", reason=reason)
    groups = _grouped((name for name in names if name not in reasons), _kind)
    holder.fetch([name for group in groups for name in _tried(holder, group)])
    for group in groups:
        yield from _alike(holder, group)


def _alike(holder: Holder, names: list[PurePosixPath]) -> Iterator[Found]:
    """Where a few of very many files agree, they stand for the rest."""
    tried = {name: _inspected(holder, name) for name in _tried(holder, names)}
    rest = [name for name in names if name not in tried]
    sample = [each for own in tried.values() for each in own]
    yield from sample
    agree = len(sample) == len(tried) and len({each.layout for each in sample}) == 1
    # Each raster must be opened to tell tiles from bands.
    if rest and agree and sample[0].settings.get("kind") != "raster" and not archives.is_archive(names[0].name):
        reason = sample[0].reason and f"the {len(tried)} that were tried are of no use; the largest {sample[0].reason}"
        for each in sample:
            each.reason = reason
        for name in rest:
            path = f"{holder.prefix}{name}"
            yield replace(sample[0], path=path, settings=copy(sample[0].settings))
    elif rest:
        holder.fetch(rest)
        yield from (each for name in rest for each in _inspected(holder, name))


def _tried(holder: Holder, names: list[PurePosixPath]) -> list[PurePosixPath]:
    if len(names) <= MANY:
        return names
    largest_first = sorted(names, key=lambda name: -holder.sizes.get(name, 0))
    return [largest_first[n] for n in np.linspace(0, len(names) - 1, TRIED, dtype=int)]


def _inspected(holder: Holder, name: PurePosixPath) -> list[Found]:
    path = f"{holder.prefix}{name}"
    file = holder.root / name
    cache = holder.cache
    try:
        if archives.is_archive(file.name):
            if holder.depth == MAX_NESTING:
                raise InputError(path, f"is inside {MAX_NESTING} other archives", "")
            members = archives.members_of(file, path)
            inner = Holder(f"{path}/", cache.folder(path), members, cache, file, holder.depth + 1)
            return list(_contents(inner)) or [Found(path, LEFT_OUT, reason="is empty")]
        if holder.archive:
            files.inner_sources(file, holder.root, path)
        if archives.is_compressed(file):
            file = archives.decompress(dict.fromkeys(files.with_companions(file), path), [path], cache)
        (work := cache.folder(path, "work")).mkdir(parents=True)
        found = inspect_file(path, file, work) or [Found(path, LEFT_OUT, reason="holds nothing that Gossan reads")]
    except InputError as error:
        found = [Found(path, LEFT_OUT, reason=error.args[1])]
    for each in found:
        each.reason = each.reason.replace(f"{holder.root}/", holder.prefix)
    return found


def _joined(found: list[Found], everything: list[PurePosixPath]) -> Iterator[Found]:
    """Files of one layout as one, where a glob can match them and nothing else."""
    one_campaign = len({PurePosixPath(each.path).parent for each in found if each.role == "collars"}) == 1
    for alike in _grouped(found, lambda each: (each.layout, _subject(each, one_campaign))):
        boxes = [each.bounds for each in alike if each.bounds]
        is_raster = alike[0].settings.get("kind") == "raster"
        apart = alike[0].role == LEFT_OUT or (is_raster and len(set(boxes)) < len(boxes))
        if apart or not (joined := _as_one(alike, everything)):
            yield from alike
            continue
        notes = [f"{len(alike):,} files of one layout", joined.notes.get("path")]
        joined.notes["path"] = "; ".join(filter(None, notes))
        if is_raster:
            joined.guess("mosaic", True, "they are named alike, and lie in different places")
        yield joined


def _sampled_ground(found: list[Found], everything: list[PurePosixPath]) -> Iterator[Found]:
    """Surveys that are placed alike could be the area together, whatever else their columns are."""

    def placing(each: Found) -> Hashable:
        return each.crs, each.in_degrees, *(str(each.settings.get(key)).casefold() for key in ("x", "y", "layer"))

    surveys = (each for each in found if each.role == "source" and each.settings["kind"] in SURVEYS)
    for alike in _grouped(surveys, placing):
        if joined := _as_one(alike, everything):
            yield replace(joined, role="ground")


def _as_one(alike: list[Found], everything: list[PurePosixPath]) -> Found | None:
    paths = [each.path for each in alike]
    patterns = (_pattern(paths, narrow) for narrow in (False, True) if len(alike) > 1)
    wanted = set(map(PurePosixPath, paths))
    if not (pattern := next((each for each in patterns if set(files.choose(each, everything)) == wanted), None)):
        return None
    if len({bool(archives.split(path)[1]) for path in (pattern, *paths)}) > 1:  # only a named archive is looked into
        return None
    joined = replace(alike[0], path=pattern, notes=copy(alike[0].notes))
    if boxes := [each.bounds for each in alike if each.bounds]:
        joined.bounds = (*np.min(boxes, axis=0)[:2].tolist(), *np.max(boxes, axis=0)[2:].tolist())
    return joined


def _subject(found: Found, one_campaign: bool) -> Hashable:
    """What a path says of a file that its columns cannot: faults and dykes may well have one layout."""
    path = PurePosixPath(found.path.casefold())
    words = frozenset(TELLING.findall(str(path)))
    if found.role == "scans":
        return bool(archives.split(found.path)[1])
    if found.role in drilling.ROLES:
        return words if found.role == "collars" else None, one_campaign or path.parent
    if found.settings.get("kind") in SURVEYS:
        return words, found.in_degrees
    return re.sub(r"\d+", "", path.name), None if found.crs else words


def _pattern(paths: list[str], narrow: bool = False) -> str:
    """A glob that matches these paths. A narrow one names the first letters in which they differ."""

    def part(names: Iterable[str]) -> str:
        distinct = sorted(set(names))
        start = os.path.commonprefix(distinct)  # noqa: RUF071
        if len(distinct) == 1:
            return glob.escape(start)
        end = os.path.commonprefix([name[len(start) :][::-1] for name in distinct])[::-1]  # noqa: RUF071
        middles = [name[len(start) : len(name) - len(end)] for name in distinct]
        letters = f"[{''.join(sorted({each[0] for each in middles}))}]" if narrow and all(middles) else ""
        return f"{glob.escape(start if letters else start.rstrip('0123456789'))}{letters}*{glob.escape(end)}"

    parts = [path.split("/") for path in paths]
    if len({len(each) for each in parts}) == 1:
        return "/".join(map(part, zip(*parts, strict=True)))
    return str(PurePosixPath(glob.escape(os.path.commonpath(paths)), "**", part(each[-1] for each in parts)))


def _kind(name: PurePosixPath) -> Hashable:
    return re.sub(r"\d+", "", str(name.parent)), name.suffix.lower()


def _stem(name: PurePosixPath) -> Hashable:
    """What a dataset shares with the files that go with it."""
    return name.parent, re.split(r"\.|_tsg|_hires|_cras", name.name.casefold())[0]


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
