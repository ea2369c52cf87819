"""What `deploy/` describes, as local processes: PostgreSQL, Prefect with a password, and a worker."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from filelock import FileLock
from processes import BIN, Api, eventually, free_port, has_ended, kill_all, running
from servers import website
from support import command, contents, field

import gossan

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
SETTINGS = {"PREFECT_PASSWORD": "for the UI", "POSTGRES_PASSWORD": "p@ss/word", "GOSSAN_PROJECT": str(DEPLOY)}
SECRET = "T0KEN-OF-THE-WEBHOOK"
needs_compose = pytest.mark.skipif(not shutil.which("docker-compose"), reason="Compose is absent")


def compose(settings):
    line = ["docker-compose", "--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], **settings}
    return subprocess.run(line, cwd=DEPLOY, env=environment, capture_output=True, text=True, check=False)


@needs_compose
def test_compose_has_no_default_password_and_publishes_only_to_loopback():
    services = json.loads(compose(SETTINGS).stdout)["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
    for name in SETTINGS:
        refused = compose(SETTINGS | {name: ""})
        assert refused.returncode
        assert name in refused.stderr


@pytest.mark.skipif(not shutil.which("hadolint"), reason="hadolint is absent")
def test_the_dockerfile_passes_its_linter():
    subprocess.run(["hadolint", DEPLOY / "Dockerfile"], check=True)


@contextmanager
def postgres(log, port):
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(SETTINGS["POSTGRES_PASSWORD"])
        if user:
            shutil.chown(folder, **user)
        options = ["--no-sync", "-U", "prefect", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8"]
        subprocess.run([INITDB, "data", *options], cwd=folder, check=True, capture_output=True, **user)
        server = Path(INITDB).resolve().with_name("postgres")
        with running(
            log, server, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F", cwd=folder, **user
        ) as it:
            eventually(lambda: "ready to accept" in log.read_text())
            yield
            it.send_signal(2)  # a fast shutdown, which frees its shared memory
            it.wait(30)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """The Compose file's database and server, under the Compose file's own settings."""
    if not (INITDB and shutil.which("docker-compose")):
        pytest.skip("PostgreSQL or Compose is absent")
    folder, port, database = tmp_path_factory.mktemp("stack"), free_port(), free_port()
    services = json.loads(compose(SETTINGS).stdout)["services"]
    local = {"API_HOST": "127.0.0.1", "API_PORT": port, "DATABASE_HOST": "127.0.0.1", "DATABASE_PORT": database}
    local |= {"DATABASE_NAME": "postgres", "REGISTER_BLOCKS_ON_START": False}
    with pytest.MonkeyPatch.context() as patch, ExitStack() as started:
        patch.setenv("PREFECT_HOME", str(folder))
        own = services["prefect"]["environment"] | {f"PREFECT_SERVER_{key}": str(local[key]) for key in local}
        started.enter_context(postgres(folder / "postgres.log", database))
        patch.setenv("PATH", str(BIN), prepend=os.pathsep)
        started.enter_context(running(folder / "server.log", *services["prefect"]["command"], env=os.environ | own))
        login = services["worker"]["environment"]["PREFECT_API_AUTH_STRING"]
        api = started.enter_context(Api(port, tuple(login.split(":"))))
        eventually(lambda: api.get("/health").is_success)
        patch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{port}/api")
        patch.setenv("PREFECT_API_AUTH_STRING", login)
        patch.setenv("PREFECT_RUNNER_POLL_FREQUENCY", "1")
        patch.setenv("PREFECT_WORKER_QUERY_SECONDS", "1")
        yield api, services


@contextmanager
def serving(api, survey, *options):
    """`gossan serve`, and its deployments by the name of their flow's function."""
    log = survey.folder / "serve.log"
    log.write_text("")
    with running(log, BIN / "gossan", "serve", survey.save(), *options) as serve:
        eventually(lambda: "Prefect's UI is at" in log.read_text() or has_ended(serve))
        assert not has_ended(serve), log.read_text()
        own = [each for each in api.all("deployments") if each["parameters"].get("file") == str(survey.file)]
        yield serve, {each["entrypoint"].rpartition(".")[2]: each for each in own if "test" in each["name"]}


@pytest.mark.slow
def test_the_server_wants_its_password(stack, survey, monkeypatch):
    api, _ = stack
    assert api.post("/flows/filter", auth=None).status_code == 401
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "admin:wrong")
    refused = command("run", survey.planted().save())
    assert refused.returncode == 2
    assert "refuses these credentials" in refused.stderr


@pytest.mark.slow
def test_an_update_sends_only_its_fits_to_the_gpu_pool_and_carries_on(stack, survey, monkeypatch):
    api, services = stack
    survey.planted().jobs["gold"]["products"] = ["score"]
    monkeypatch.setenv("GOSSAN_FILE", str(survey.save()))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shutil.copy(DEPLOY / "prefect.yaml", survey.folder)
    setup = [part.replace("$$", "$") for part in services["setup"]["command"]]
    done = subprocess.run(setup, cwd=survey.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    declared = {
        each["entrypoint"].rpartition(".")[2]: each for each in api.all("deployments") if each["work_pool_name"]
    }
    assert {name for name, each in declared.items() if each["work_pool_name"] == "gpu"} == {"fit"}
    assert declared["training"]["parameters"]["trainer"] == f"gossan-fit/{declared['fit']['name']}"

    def tasks(run):
        return {each["name"] for each in api.all("task_runs", flow_runs={"id": {"any_": [run]}})}

    def sent_to_the_pool():
        return api.all("flow_runs", work_pools={"name": {"any_": ["gpu"]}}, sort="START_TIME_ASC")

    schedules = json.loads(compose(SETTINGS | {"GOSSAN_TRAINING_POOL": "gpu"}).stdout)["services"]["schedules"]
    address = f"tcp://127.0.0.1:{free_port()}"
    flags = [address if flag.startswith("tcp://") else flag for flag in schedules["command"][3:]]
    logs = survey.folder / "cpu.log", survey.folder / "gpu.log"
    with (
        running(survey.folder / "dask.log", *services["dask-scheduler"]["command"], "--host", address),
        running(survey.folder / "dask.log", "dask", "worker", address, "--no-dashboard", "--host", "127.0.0.1"),
        running(logs[0], *services["worker"]["command"]),
        running(logs[1], *services["gpu-worker"]["command"]),
        serving(api, survey, *flags) as (_, served),
    ):
        assert {each["work_pool_name"] for each in served.values()} == {"cpu"}
        update = api.start(served["national_update"]["id"])
        assert api.ending(update) == "Completed", [log.read_text() for log in logs]
        (fit,) = sent_to_the_pool()
        eventually(lambda: tasks(fit["id"]) == {"fit prospectivity/gold"})
        eventually(lambda: {"grid signal", "train prospectivity/gold", "score prospectivity/gold"} <= tasks(update))
        release = gossan.open_release(survey.output)
        assert release.record.prospectivity["gold"].device == "cpu"

        survey.jobs["gold"]["model"] = {"name": "mlp"}
        survey.save()
        refused = api.start(served["national_update"]["id"])
        assert api.ending(refused) == "BadInput"
        assert "has no GPU that torch can use" in api.state(refused)["message"]
    assert gossan.open_release(survey.output) == release


class Watched:
    """A project with one remote source, whose alerts go to a web server on loopback."""

    def __init__(self, survey, hook, archive):
        self.survey, self.hook, self.archive = survey, hook, archive
        self.serve_raster(field(1))
        survey.sources["tmi"] = {"kind": "raster", "path": f"{archive.url}/tmi.tif"}
        survey.settings["alerts"] = {"webhook": f"{hook.url}/all/{SECRET}", "gate": "$HOOK"}
        survey.settings["retry_seconds"] = [0]

    def serve_raster(self, values):
        self.archive.files["/tmi.tif"] = (self.survey.folder / self.survey.raster("tmi.tif", values)).read_bytes()

    def alerts(self, run):
        return [(each["event"], each["path"].split("/")[1]) for each in self.hook.posted if each["run"] == run]


@pytest.fixture
def watched(stack, survey, monkeypatch):
    survey.text("sitecustomize.py", "from gossan.datasets import remote; remote.replies.RETRIES = 0")
    monkeypatch.setenv("PYTHONPATH", str(survey.folder), prepend=os.pathsep)
    with website(monkeypatch, secure=False) as hook, website(monkeypatch, secure=False) as archive:
        monkeypatch.setenv("HOOK", f"{hook.url}/gates/{SECRET}")
        yield Watched(survey, hook, archive)


@pytest.mark.slow
def test_serving_recovers_from_kills_and_catches_up(stack, survey, watched):
    def stuck_run():
        run = api.start(national)
        eventually((survey.output / f".runs/{run}.run").exists)
        return run

    api, _ = stack
    survey.settings["schedules"] = {"yearly": {"cron": "0 0 1 7 *"}}
    with FileLock(survey.output / ".lock"), serving(api, survey) as (serve, served):
        national = served["national_update"]["id"]
        api.patch(f"/deployments/{national}", json={"concurrency_limit": 1}).raise_for_status()
        watched.hook.faults.append(503)  # the first alert has to be sent twice
        killed_alone = stuck_run()
        for child in serve.children():
            child.kill()
        eventually(lambda: watched.alerts(killed_alone))
        killed_with_serve = stuck_run()
        kill_all(serve)
    assert api.state(killed_with_serve)["type"] == "RUNNING"
    assert [limit["active_slots"] for limit in api.all("v2/concurrency_limits")] == [1]
    never_began = api.start(served["training"]["id"], state={"type": "PENDING"})

    now = datetime.now(UTC)
    absence = {"start_time": (now - timedelta(days=3 * 365)).isoformat(), "end_time": now.isoformat()}
    api.post(f"/deployments/{national}/schedule", json=absence).raise_for_status()
    overdue = {"state": {"type": {"any_": ["SCHEDULED"]}}, "expected_start_time": {"before_": now.isoformat()}}
    oldest, *others = [run["id"] for run in api.all("flow_runs", flow_runs=overdue, sort="EXPECTED_START_TIME_ASC")]
    with serving(api, survey) as (serve, served):
        assert [api.state(run)["type"] for run in (killed_with_serve, never_began)] == ["CRASHED"] * 2
        assert api.ending(oldest) == "Completed"
        assert {api.ending(run) for run in others} == {"Skipped"}
    assert [watched.alerts(run) for run in (killed_alone, killed_with_serve, never_began)] == [[("crash", "all")]] * 3
    assert watched.alerts(oldest) == [("missed", "all")]
    assert len(watched.hook.posted) == 4

    del survey.settings["schedules"]
    with serving(api, survey) as (_, served):
        assert not served["national_update"]["schedules"]


@pytest.mark.slow
def test_only_passing_faults_are_retried_and_each_failure_is_reported_once(stack, survey, watched):
    def outcome():
        run = api.start(served["national_update"]["id"])
        ending, of_run = api.ending(run), {"flow_run_id": {"any_": [run]}}
        eventually(lambda: not serve.children())  # its logs are sent as it exits
        if ending != "Completed":
            eventually(lambda: watched.alerts(run))
        eventually(lambda: all(each["state_type"] != "RUNNING" for each in api.all("task_runs", task_runs=of_run)))
        retried = [each["name"] for each in api.all("task_runs", task_runs=of_run) if each["run_count"] > 1]
        return ending, retried, watched.alerts(run)

    api, _ = stack
    with serving(api, survey) as (serve, served):
        watched.archive.faults.append(503)
        assert outcome() == ("Completed", ["fetch tmi"], [])
        watched.serve_raster(field(1) * 1000)
        assert outcome() == ("Held", [], [("held", "gates")])
        watched.serve_raster(field(1) * float("nan"))
        assert outcome() == ("GateFailed", [], [("gate", "gates")])
        survey.file.write_text("nmae: test")
        assert outcome() == ("BadInput", [], [("error", "all")])
    assert len(watched.hook.posted) == 3
    recorded = [api.all(kind) for kind in ("logs", "artifacts", "flow_runs", "deployments")]
    assert SECRET not in str([recorded, contents(survey.output), (survey.folder / "serve.log").read_text()])
