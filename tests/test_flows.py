"""The installed command, with Prefect."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from processes import BIN, eventually, has_ended, running
from support import command, field


def recorded(query):
    with closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"))) as database:
        return database.execute(query).fetchall()


def test_the_tracked_demo_records_its_tasks_and_gates_and_calls_nobody(demo, monkeypatch):
    release, folder = demo, demo.path.parents[3]
    monkeypatch.setenv("PREFECT_HOME", str(folder / "prefect"))
    assert "synthetic" in (folder / "stdout").read_text()
    assert not (folder / "outbound").exists()
    validation = release.metrics("copper")["validation"]
    assert validation["model"]["search"] < 0.15 < validation["control"]["search"]
    assert "synthetic" in (release.folder("copper") / "report.html").read_text()
    tasks = dict(recorded("select name, state_type from task_run"))
    assert set(tasks.values()) == {"COMPLETED"}
    assert {"Ingest soils", "Build the cube", "Train", "Score", "Publish"} <= set(tasks)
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


def test_the_servers_recorder_sleeps_between_flushes():
    from gossan.flows.server import DEFAULTS

    assert int(DEFAULTS["SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL"]) > 0
