"""The installed command, with Prefect."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from uuid import UUID

import pytest
from filelock import FileLock
from processes import BIN, eventually, has_ended, running
from servers import website
from support import command, field

from gossan.store.workers import cpu_count


def recorded(query):
    with closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"))) as database:
        return database.execute(query).fetchall()


def inputs_by_task():
    runs = recorded("select id, name, task_inputs from task_run")
    names = {UUID(key): name for key, name, _ in runs}
    return {name: {names[UUID(each["id"])] for each in json.loads(inputs)["inputs"]} for _, name, inputs in runs}


def last_states():
    newest = "select id from flow_run order by created desc limit 1"
    return dict(recorded(f"select name, state_name from task_run where flow_run_id = ({newest})"))


def test_the_tracked_demo_records_its_tasks_and_gates_and_calls_nobody(demo, monkeypatch):
    release, folder = demo, demo.path.parents[3]
    monkeypatch.setenv("PREFECT_HOME", str(folder / "prefect"))
    assert "synthetic" in (folder / "stdout").read_text()
    assert not (folder / "outbound").exists()
    validation = release.metrics("copper")["validation"]
    assert validation["model"]["search"] < 0.15 < validation["control"]["search"]
    assert "synthetic" in (release.folder("copper") / "report.html").read_text()
    assert {kind for (kind,) in recorded("select state_type from task_run")} == {"COMPLETED"}
    edges = inputs_by_task()
    assert edges["fetch soils"] == set()
    assert edges["ingest soils"] == {"area", "fetch soils"}
    assert edges["grid soils"] == {"area", "ingest soils"}
    assert edges["ingest scans"] == {"area", "fetch scans", "ingest holes"}
    assert edges["sample core_grades/core"] == {"area", "fetch core_grades/core", "ingest holes", "ingest scans"}
    maps = "prospectivity/tungsten, prospectivity/copper"
    assert {"assemble", "score deposit_types/occurrences"} <= edges[f"sample {maps}"]
    for job in release.jobs:
        together = maps if job in maps else job
        assert edges[f"train {job}"] == {f"sample {together}"}
        assert f"train {job}" in edges[f"score {together}"]
        assert edges[f"report {job}"] == {f"score {together}"}
        assert f"report {job}" in edges["compare"]
    assert edges["publish"] == {"compare"}
    overlapping = "a.id < b.id and a.start_time < b.end_time and b.start_time < a.end_time"
    assert recorded(f"select * from task_run a, task_run b where {overlapping}") or cpu_count() == 1
    assert len(recorded("select * from artifact where description like '%gate passed%'")) == len(
        release.manifest["gates"]
    )


def test_a_killed_run_leaves_no_server_and_a_failed_gate_no_traceback(survey, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(survey.folder / "prefect"))
    survey.sources["empty"] = {"kind": "raster", "path": survey.raster("empty.tif", field(1) * float("nan"))}
    with FileLock(survey.output / ".lock"), running(survey.folder / "log", BIN / "gossan", "run", survey.save()) as run:
        eventually(lambda: "Waiting for another run" in (survey.folder / "log").read_text())
        (server,) = run.children()
        run.kill()
        eventually(lambda: has_ended(server), 30)
    assert recorded("select state_type from flow_run") == [("RUNNING",)]

    failed = command("run", survey.file)
    assert failed.returncode == 1
    assert "Traceback" not in failed.stderr
    assert failed.stderr.count("has no value in the area") == 1
    assert recorded("select state_name from flow_run order by created") == [("Crashed",), ("GateFailed",)]
    assert recorded("select * from artifact where description like '%gate failed%'")


def test_idle_tasks_show_as_cached_and_a_failed_download_as_failed(survey, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(survey.folder / "prefect"))
    survey.planted().jobs["gold"]["products"] = ["score"]
    survey.run()
    survey.raster("decoy.tif", field(2) * 1.01)
    assert command("run", survey.file).returncode == 0
    states = last_states()
    idle = ("fetch signal", "area", "ingest signal", "grid signal", "train prospectivity/gold")
    assert {states[name] for name in idle} == {"Cached"}
    assert {states[name] for name in ("fetch decoy", "ingest decoy", "grid decoy", "publish")} == {"Completed"}

    with website(monkeypatch, secure=False) as archive:
        survey.sources["gone"] = {"kind": "raster", "path": f"{archive.url}/gone.tif?token=S3CRET"}
        assert command("run", survey.save()).returncode == 2
    assert last_states()["fetch gone"] == "Failed"
    assert b"S3CRET" not in b"".join(file.read_bytes() for file in (survey.folder / "prefect").glob("prefect.db*"))


def test_no_server_is_started_to_record_that_nothing_has_changed(survey, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(survey.folder / "prefect"))
    survey.sources["signal"] = {"kind": "raster", "path": survey.raster("signal.tif", field(1))}
    assert "Published" in command("run", survey.save()).stdout
    assert "Nothing has changed" in command("run", survey.file).stdout
    assert recorded("select state_name from flow_run") == [("Completed",)]


@pytest.mark.slow
def test_ctrl_c_at_a_terminal_spares_the_server_until_the_end_is_recorded(survey, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(survey.folder / "prefect"))
    survey.sources["signal"] = {"kind": "raster", "path": survey.raster("signal.tif", field(1))}
    log = survey.folder / "log"
    with FileLock(survey.output / ".lock"), running(log, BIN / "gossan", "run", survey.save()) as run:
        eventually(lambda: "Waiting for another run" in log.read_text())
        (server,) = run.children()
        for each in (server, run):
            each.send_signal(signal.SIGINT)
        run.wait(120)
        assert has_ended(server)
    assert recorded("select state_type from flow_run") == [("CRASHED",)]


def test_the_demo_never_overwrites_a_project(survey):
    before = survey.save().read_text()
    assert command("demo", survey.folder).returncode == 2
    assert survey.file.read_text() == before


def test_an_untracked_run_with_nothing_to_do_loads_nothing_heavy(survey):
    survey.planted().run()
    script = "import sys, gossan.cli; gossan.cli.main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "run", survey.file, "--untracked"], capture_output=True, text=True, check=True
    )
    assert not {"prefect", "great_expectations", "numba", "xarray", "pandas", "lightgbm"} & set(done.stdout.split())
