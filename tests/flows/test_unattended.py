"""A run outlives a source that is down, waits for nobody for ever, and knows a full disk."""

import errno
import json
import os
import shutil
import sqlite3
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shapely
from filelock import FileLock
from processes import BIN, Api, eventually, free_port, running
from servers import s3_store, website
from support import EAST, NORTH, PLACED, SOUTH, WEST, centres, field

import gossan
from gossan.errors import DeadlineError, FullDiskError, as_input_error, disk_faults
from gossan.store.files import WRITABLE, files_under


@pytest.fixture
def site(monkeypatch):
    with website(monkeypatch, secure=False) as site:
        yield site


@pytest.fixture
def remote(survey, site):
    """A project with a source on a server, and another on disk."""
    site.files["/tmi.tif"] = (survey.folder / survey.raster("tmi.tif", field(1))).read_bytes()
    survey.sources["tmi"] = {"kind": "raster", "path": f"{site.url}/tmi.tif"}
    survey.sources["gravity"] = {"kind": "raster", "path": survey.raster("gravity.tif", field(2))}
    return survey


def is_unlocked(survey):
    with FileLock(survey.output / ".lock", blocking=False):
        return True


@pytest.mark.parametrize("fault", [503, 404, "cut", b"<html>Down for repairs", (429, "7200"), "dripping body"])
def test_the_rest_is_published_while_a_source_is_down(remote, site, fault):
    remote.settings["deadlines"] = {"download_minutes": 0.02}
    remote.run()
    resurveyed = field(2) + 0.01 * field(3)
    remote.raster("gravity.tif", resurveyed)
    site.files["/tmi.tif"] += b"newer"
    site.faults = [fault] * 99
    result = remote.cli("run", "--untracked")
    assert result.exit_code == 0, result.output
    assert "tmi is stale" in result.stdout
    assert "tmi is stale" in (remote.output / "index.html").read_text()
    release = gossan.open_release(remote.output)
    assert list(release.manifest["stale_sources"]) == ["tmi"]
    np.testing.assert_array_equal(release.cube["tmi"], field(1))
    np.testing.assert_array_equal(release.cube["gravity"], resurveyed)


def test_an_old_copy_holds_the_release_until_its_server_is_back(remote, site):
    remote.run()
    served = site.files.pop("/tmi.tif")
    stale = remote.run()
    assert remote.run() == stale
    (record,) = remote.output.glob(".work/copies.downloads/*.good")
    then = datetime.now(UTC) - timedelta(days=31)
    record.write_text(json.dumps(json.loads(record.read_text()) | {"confirmed": then.isoformat()}))
    assert f"its copy of {then:%Y-%m-%d} is more than 30 days old" in remote.refusal(status=1)
    remote.settings["releases"] = {"max_stale_days": 45}
    assert not remote.outcome().held
    site.files["/tmi.tif"] = served
    back = remote.outcome()
    assert (back.held, back.stale, back.release.manifest["stale_sources"]) == ([], [], {})


def test_a_copy_that_failed_its_gate_is_not_the_last_good_one(survey, site):
    x, y = centres([5, 20, 40], [5, 50, 70])
    site.files["/a.csv"] = (survey.folder / survey.table("a.csv", x=x, y=y)).read_bytes()
    first = survey.cube(springs={"kind": "points", "path": f"{site.url}/a.csv", **PLACED})
    site.files["/a.csv"] += b"no,place\n" * 3
    survey.refusal(status=1)
    del site.files["/a.csv"]
    assert survey.run().cube.equals(first)


def test_half_a_new_shapefile_is_not_mixed_with_the_old(survey, site):
    def serve(*lines):
        survey.vector("faults.shp", lines)
        site.files = {f"/{file.name}": file.read_bytes() for file in survey.folder.glob("faults.*")}

    serve(shapely.LineString([(WEST, SOUTH), (EAST, NORTH)]))
    first = survey.cube(faults={"kind": "lines", "path": f"{site.url}/faults.shp"})
    serve(shapely.LineString([(WEST, NORTH), (EAST, SOUTH)]), shapely.LineString([(WEST, NORTH), (EAST, NORTH)]))
    del site.files["/faults.dbf"]
    outcome = survey.outcome()
    assert outcome.stale
    assert outcome.release.cube.equals(first)


def test_a_passing_fault_is_tried_again_before_an_old_copy_is_used(remote, site):
    remote.run()
    site.faults = [503] * 6
    assert not remote.outcome().stale


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_out(remote, site, as_date):
    times = []
    site.on_request = lambda path: times.append(time.time())
    until = time.time() + 1
    site.faults = [(429, formatdate(until + 1, usegmt=True) if as_date else "1")]
    remote.run()
    assert times[1] >= until


@pytest.mark.parametrize(
    ("fault", "words"),
    [((503, "7200"), "for 120 minutes"), ("dripping body", "less than 10 MB"), ("dripping headers", "less than 10 MB")],
)
@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_slow_server_is_asked_once_and_the_lock_is_freed(remote, site, monkeypatch, fault, words, scheme):
    remote.settings["deadlines"] = {"download_minutes": 0.005}
    site.faults = [fault] * 9
    if scheme == "http":
        assert words in remote.refusal()
    else:
        with s3_store(monkeypatch):
            monkeypatch.setenv("AWS_ENDPOINT_URL", site.url)
            assert "cannot be fetched" in remote.refusal(tmi={"kind": "raster", "path": "s3://survey/tmi.tif"})
    assert len(site.requests) == 1
    assert is_unlocked(remote)


def test_a_cluster_with_no_workers_ends_at_its_deadline(remote):
    from distributed import LocalCluster

    remote.settings["deadlines"] = {"workers_minutes": 0.01}
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        result = remote.cli("run", "--untracked", "--scheduler", cluster.scheduler_address)
    assert result.exit_code == 2
    assert "has had no worker for 0.01 minutes" in result.stderr
    assert is_unlocked(remote)


def fill_a_database(_):
    database = sqlite3.connect(":memory:")
    database.executescript("pragma max_page_count = 2; create table a (b); insert into a values (zeroblob(99999))")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize(
    "write",
    [
        pl.DataFrame({"a": range(99_999)}).write_parquet,
        pl.DataFrame({"a": range(99_999)}).lazy().sink_parquet,
        pl.DataFrame({"a": range(99_999)}).write_ipc,
        lambda file: file.write_bytes(bytes(99_999)),
        fill_a_database,
    ],
)
@pytest.mark.parametrize("blamed", [(), (Exception,)])
def test_a_full_disk_is_known_in_any_librarys_words(tmp_path, write, blamed):
    (file := tmp_path / "table").symlink_to("/dev/full")
    with pytest.raises(FullDiskError), disk_faults(tmp_path), as_input_error("soils.csv", "Mend it.", *blamed):
        write(file)


def test_a_fault_with_no_stated_cause_is_a_full_disk_only_if_the_disk_is_full(tmp_path, monkeypatch):
    with pytest.raises(RuntimeError), disk_faults(tmp_path):
        raise RuntimeError("Write failed")
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    with pytest.raises(FullDiskError), disk_faults(tmp_path):
        raise RuntimeError("Write failed")


@pytest.fixture
def windows_rules(monkeypatch):
    """Whoever runs the test, a read-only file can be neither written nor deleted."""

    def refuse(path, **place):
        if os.access(path, os.F_OK, **place) and not os.stat(path, **place).st_mode & WRITABLE:  # noqa: PTH116
            raise PermissionError(errno.EACCES, "Access is denied", str(path))

    def unlink(path, *, dir_fd=None, real=os.unlink):
        refuse(path, dir_fd=dir_fd)
        real(path, dir_fd=dir_fd)

    def opened(path, mode="r", *more, real=Path.open, **options):
        if set(mode) & set("wa+"):
            refuse(path)
        return real(path, mode, *more, **options)

    monkeypatch.setattr(os, "unlink", unlink)
    monkeypatch.setattr(Path, "open", opened)


@pytest.mark.parametrize("confidential", [False, True])
def test_published_files_stay_read_only_through_a_retry_and_a_prune(survey, windows_rules, monkeypatch, confidential):
    from gossan.store import releases
    from gossan.tasks import releases as tasks

    def publish_twice(*given, real=tasks.publish):
        with monkeypatch.context() as patch:
            patch.setattr(releases, "replace_text", lambda *_: 1 / 0)  # once the files are read-only
            with pytest.raises(ZeroDivisionError):
                real(*given)
        return real(*given)

    survey.settings["releases"] = {"keep": 1, "grace_days": 0}
    survey.sources["a"] = {"kind": "raster", "path": survey.raster("a.tif", field(1))}
    survey.sources["b"] = {"kind": "raster", "path": survey.raster("b.tif", field(2)), "confidential": confidential}
    first = survey.run()
    survey.raster("b.tif", field(2) + 0.01 * field(3))
    monkeypatch.setattr(tasks, "publish", publish_twice)
    second = survey.run()
    assert (second.path / "cube.zarr/a/0.0").samefile(first.path / "cube.zarr/a/0.0")
    assert first.id in survey.cli("prune").stdout
    assert not [file for file in files_under(second.path) if file.stat().st_mode & WRITABLE]
    assert survey.cli("verify").exit_code == 0


@pytest.mark.slow
def test_serve_outlives_its_server_and_reports_what_is_down(remote, site, monkeypatch):
    site.files["/ping"] = b"ok"
    remote.settings |= {"alerts": {"webhook": site.url, "monitor": f"{site.url}/ping"}, "retry_seconds": []}
    remote.run()
    del site.files["/tmi.tif"]
    port = free_port()
    log = remote.folder / "serve.log"
    monkeypatch.setenv("PREFECT_HOME", str(remote.folder / "prefect"))
    monkeypatch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "1")
    monkeypatch.setenv("PREFECT_CLIENT_MAX_RETRIES", "1")  # so that the runner gives up, as it does in a long outage
    with running(log, BIN / "gossan", "serve", remote.file, "--port", port) as serve, Api(port) as api:
        eventually(lambda: "Prefect's UI is at" in log.read_text())
        api.auth = tuple((remote.folder / "prefect/gossan-server.login").read_text().strip().split(":"))
        (server,) = [each for each in serve.children() if "loopback.py" in " ".join(each.cmdline())]
        with FileLock(remote.folder / "prefect/gossan-server.lock"):  # which keeps the next one from starting
            server.kill()
            eventually(lambda: "being started again" in log.read_text())
            eventually(lambda: "Failed the last" in log.read_text())
        eventually(lambda: "server is back" in log.read_text())
        update = eventually(lambda: api.all("deployments", flows={"name": {"any_": ["gossan-national-update"]}}))
        assert api.ending(api.start(update[0]["id"])) == "Stale", log.read_text()
        serve.terminate()
        assert serve.wait(60) == 0
    assert [(each["event"], each["message"][:12]) for each in site.posted] == [("stale", "tmi is stale")]
    assert [path for path, _ in site.requests].count("/ping") == 1


@pytest.mark.slow
def test_a_training_pool_with_no_worker_ends_at_its_deadline_with_an_alert(survey, site):
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate

    from gossan.flows.server import prefect_server
    from gossan.flows.update import fit, national_update

    survey.planted().settings |= {"alerts": {"webhook": site.url}, "deadlines": {"workers_minutes": 0.02}}
    with prefect_server(), get_client(sync_client=True) as client:
        client.create_work_pool(WorkPoolCreate(name="idle", type="process"))
        fit.to_deployment("idle", work_pool_name="idle").apply()
        with pytest.raises(DeadlineError):
            national_update(survey.save(), trainer=f"{fit.name}/idle")
        assert [run.state_name for run in client.read_flow_runs() if run.work_pool_name == "idle"] == ["Cancelled"]
    assert [each["event"] for each in site.posted] == ["error"]
    assert "the training pool has had no worker" in site.posted[0]["message"]
    assert is_unlocked(survey)
