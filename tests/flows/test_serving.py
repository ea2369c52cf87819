"""`gossan serve` on a server of its own, and the settings that it reads."""

import socket

import pytest
import shapely
from processes import BIN, Api, eventually, free_port, has_ended, running
from servers import website
from support import EAST, NORTH, PLACED, SOUTH, WEST, command

import gossan
from gossan.config.loading import load_project

SECRET = "T0KEN-OF-THE-WEBHOOK"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"schedules": {"a": {"cron": "0 2 * *"}}}, "'schedules.a.cron' does not have five fields"),
        ({"schedules": {"a": {"cron": "0 25 * * *"}}}, "bad hour"),
        ({"schedules": {"a": {"cron": "0 0 30 2 *"}}}, "never fires"),
        ({"schedules": {"a": {"cron": "0 2 * * *", "timezone": "Adelaide"}}}, "Did you mean 'Australia/Adelaide'?"),
        ({"schedules": {"a": {"cron": "0 2 * * *", "region": "west", "retrain": True}}}, "never trains"),
        ({"schedules": {"a": {"cron": "0 2 * * *", "region": "west"}}}, "Add 'regions'"),
        ({"alerts": {"webhook": f"hooks.example/{SECRET}"}}, "is not a webhook"),
        ({"alerts": {"gate": [f"https://hooks.example/{SECRET}"]}}, "is not a webhook"),
        ({"alerts": {"crash": "$GOSSAN_UNSET_WEBHOOK"}}, "holds no URL"),
        ({"publish": f"https://example.org/?key={SECRET}"}, "s3://BUCKET/PREFIX"),
    ],
)
def test_bad_settings_are_explained_without_their_secrets(survey, settings, words):
    survey.planted().settings |= settings
    refused = survey.cli("serve")
    assert refused.exit_code == 2
    assert words in refused.stderr
    assert SECRET not in refused.output


def test_operations_change_no_result_and_show_no_secret(survey):
    recipe = load_project(survey.planted().save()).recipe()
    survey.settings |= {"alerts": {"webhook": f"https://a.example/{SECRET}"}, "publish": f"s3://key:{SECRET}@maps/a"}
    project = load_project(survey.save())
    assert project.recipe() == recipe
    assert SECRET not in repr(project) + project.model_dump_json()


def test_a_port_in_use_is_explained(survey):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = survey.planted().cli("serve", "--port", taken.getsockname()[1])
    assert refused.exit_code == 2
    assert "Choose another with --port" in refused.stderr


@pytest.mark.slow
def test_a_schedule_publishes_a_new_regional_file(survey, monkeypatch):
    west = shapely.box(WEST, SOUTH, (WEST + EAST) / 2, NORTH)
    survey.planted().grid["tile"] = 32
    survey.sites("springs-old.csv", [5, 40, 60], [10, 80, 50])
    survey.sources["springs"] = {"kind": "points", "path": "springs-*.csv", "reach": 800, **PLACED}
    survey.settings["regions"] = {"path": survey.vector("regions.gpkg", [west], belt=["west"]), "column": "belt"}
    survey.settings["schedules"] = {
        "often": {"cron": "* * * * *", "region": "west"},
        "yearly": {"cron": "30 2 1 1 *", "timezone": "Australia/Adelaide", "retrain": True},
    }
    survey.settings["alerts"] = {"webhook": "$HOOK"}
    first, port, log = survey.run(), free_port(), survey.folder / "serve.log"
    survey.sites("springs-west.csv", [20], [12])
    monkeypatch.setenv("PREFECT_HOME", str(survey.folder / "prefect"))
    monkeypatch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "1")
    with website(monkeypatch, secure=False) as hook, Api(port) as api:
        monkeypatch.setenv("HOOK", hook.url)
        with running(log, BIN / "gossan", "serve", survey.file, "--port", port) as serve:
            eventually(lambda: "Prefect's UI is at" in log.read_text() or has_ended(serve))
            login = survey.folder / "prefect/gossan-server.login"
            assert (login.stat().st_mode & 0o777, api.post("/flows/filter").status_code) == (0o600, 401)
            user, password = login.read_text().strip().split(":")
            api.auth = user, password
            assert "<html" in api.get(f"http://127.0.0.1:{port}/", follow_redirects=True).text
            assert api.post("/flows/filter", headers={"Origin": "http://elsewhere.example"}).status_code == 403
            assert "already being served" in command("serve", survey.file, "--port", 0).stderr
            schedules = [each["schedule"] for it in api.all("deployments") for each in it["schedules"]]
            assert {each["timezone"] for each in schedules} == {"UTC", "Australia/Adelaide"}

            ended = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
            run = eventually(lambda: api.all("flow_runs", flow_runs=ended))[0]
            assert (run["state_name"], run["auto_scheduled"]) == ("Completed", True), log.read_text()
            assert run["parameters"]["region"] == "west"
            artifacts = api.all("artifacts")
            assert {"progress", "table", "markdown"} <= {each["type"] for each in artifacts}
            assert {"test-release", "test-prospectivity-gold-metrics"} <= {each["key"] for each in artifacts}

            children = serve.children(recursive=True)
            serve.terminate()
            assert serve.wait(60) == 0
            eventually(lambda: all(map(has_ended, children)), 30)
    release = gossan.open_release(survey.output)
    assert release.manifest["previous"] == first.id
    assert "springs-west.csv" in release.manifest["inputs"]
    assert release.cube["springs_distance"][20, 12] < 100 < first.cube["springs_distance"][20, 12]
    assert "springs-west.csv" in (release.path / "changes.html").read_text()
    assert not hook.posted
    assert "Traceback" not in log.read_text()
    assert password not in log.read_text()
