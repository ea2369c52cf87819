"""File operations that a crash cannot leave half done."""

import json
import os
import shutil
from pathlib import Path
from typing import Any


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def json_text(document: Any) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, document: Any) -> None:
    path.write_text(json_text(document), encoding="utf-8")


def sync(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_text(path: Path, text: str, durable: bool = True) -> None:
    """Readers see the old file or the new one, whole. If it is `durable`, they do so after a power cut too."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, encoding="utf-8")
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


def files_under(folder: Path) -> list[Path]:
    return sorted(Path(root, name) for root, _, names in os.walk(folder) for name in names)
