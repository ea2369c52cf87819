"""File operations that a crash cannot leave half done."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

WINDOWS = sys.platform == "win32"


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def json_text(document: Any) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, document: Any) -> None:
    path.write_bytes(json_text(document).encode())


def sync(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    if WINDOWS and path.is_dir():  # it cannot open one, and NTFS keeps a journal of names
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
        target.unlink()
        link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def discard(folder: Path) -> None:
    """Remove working files. Windows cannot while one is open or mapped, so those are left for the next run."""
    shutil.rmtree(folder, ignore_errors=WINDOWS)


def path_from(folder: Path, file: Path) -> Path:
    """Relative, unless they are on different drives or shares."""
    same_drive = Path(folder.absolute().drive) == Path(file.absolute().drive)
    return Path(os.path.relpath(file, folder)) if same_drive else file.absolute()


def files_under(folder: Path) -> list[Path]:
    return sorted(Path(root, name) for root, _, names in os.walk(folder) for name in names)
