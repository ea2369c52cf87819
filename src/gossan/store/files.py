"""File operations that a crash cannot leave half done."""

import json
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

WINDOWS = sys.platform == "win32"
WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def json_text(document: Any) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, document: Any) -> None:
    path.write_bytes(json_text(document).encode())


def sync(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    # Windows can sync neither. NTFS keeps a journal of names, and a file is synced before it is made read-only.
    if WINDOWS and (path.is_dir() or not path.stat().st_mode & WRITABLE):
        return
    descriptor = os.open(path, os.O_RDWR if WINDOWS else os.O_RDONLY)  # Windows flushes only what is open for writing
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_text(path: Path, text: str, durable: bool = True) -> None:
    """Readers see the old file or the new one, whole. If it is `durable`, they do so after a power cut too."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(text.encode())
    if durable:
        sync(draft)
    draft.replace(path)
    if durable:
        sync(path.parent)


def link(source: Path, target: Path) -> None:
    """Share a file that is never changed in place, or copy it where the file system has no links."""
    try:
        target.hardlink_to(source)
    except FileExistsError:  # a task is being tried again
        remove(target)
        link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def discard(folder: Path) -> bool:
    """`remove` working files. Windows cannot while one is open or mapped, so those are left for the next run."""
    with suppress(*[OSError] * WINDOWS):
        return remove(folder)
    return True


def stays_within(path: PurePath) -> bool:
    """Whether it names a file inside any folder that it is joined to. On Windows, a drive would lead out too."""
    native = Path(str(path))
    return not native.anchor and ".." not in native.parts


def path_from(folder: Path, file: Path) -> Path:
    """Relative, unless they are on different drives or shares."""
    same_drive = Path(folder.absolute().drive) == Path(file.absolute().drive)
    return Path(os.path.relpath(file, folder)) if same_drive else file.absolute()


def files_under(folder: Path) -> list[Path]:
    return sorted(Path(root, name) for root, _, names in os.walk(folder) for name in names)


def protect(folder: Path) -> None:
    """Make its files read-only, where the file system can. Folders stay as they are, so that they can be pruned."""
    for file in files_under(folder):
        with suppress(OSError):
            if (mode := file.stat().st_mode) & WRITABLE:
                file.chmod(mode & ~WRITABLE)


def remove(path: Path) -> bool:
    """Delete a file or a folder, if it is there, and say whether any file had to be made writable first.

    Windows and its shares delete no read-only file. A file's other links then become writable with it.
    """
    is_folder = path.is_dir() and not path.is_symlink()
    unprotected = False
    for file in files_under(path) if is_folder else [path]:
        try:
            file.unlink(missing_ok=True)
        except PermissionError:
            file.chmod(file.stat().st_mode | stat.S_IWUSR)
            file.unlink()
            unprotected = True
    if is_folder:
        shutil.rmtree(path)
    return unprotected
