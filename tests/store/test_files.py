"""A run under the rules that Windows has for files, as far as another system can impose them."""

import os
import stat
from pathlib import Path

import psutil
import pytest
from support import field

from gossan.store.files import sync
from gossan.store.fingerprints import Checksums, changed_files

fcntl = pytest.importorskip("fcntl")


def in_use():
    process = psutil.Process()
    return [Path(each.path) for each in (*process.open_files(), *process.memory_maps())]


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr("gossan.store.files.WINDOWS", True)
    monkeypatch.setattr("gossan.store.fingerprints.HAS_CHANGE_TIMES", False)
    monkeypatch.setattr("gossan.store.fingerprints.SETTLED_NS", 0)
    fsync = os.fsync
    rename = os.rename

    def flush(descriptor):
        assert not stat.S_ISDIR(os.fstat(descriptor).st_mode)
        assert fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        assert os.fstat(descriptor).st_mode & stat.S_IWUSR
        fsync(descriptor)

    def move(source, target):
        assert not [file for file in in_use() if file.is_relative_to(source)]
        rename(source, target)

    monkeypatch.setattr(os, "fsync", flush)
    monkeypatch.setattr(os, "rename", move)


@pytest.mark.usefixtures("windows")
def test_a_run_flushes_only_what_it_may_write_and_moves_nothing_that_is_open(survey):
    survey.planted().jobs["gold"]["products"] = ["score"]
    first = survey.run()
    assert survey.run() == first
    survey.raster("decoy.tif", field(2) * 1.01)
    assert survey.run() != first
    sync(first.path / "manifest.json")  # as when a publishing that made it read-only is tried again


@pytest.mark.usefixtures("windows")
def test_without_change_times_an_edit_that_keeps_the_size_and_date_is_still_seen(tmp_path):
    file = tmp_path / "soils.csv"
    file.write_bytes(b"Cu\n12\n")
    before = file.stat()
    first = Checksums(tmp_path / "memo.json")
    checksum = first.of(file)
    first.save()
    assert changed_files(first.seen) == []

    file.write_bytes(b"Cu\n21\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert changed_files(first.seen) == [file]
    assert Checksums(tmp_path / "memo.json").of(file) != checksum
