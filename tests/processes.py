"""Long-lived processes, and Prefect's API as any client sees it."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

BIN = Path(sys.executable).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=240):
    """The condition's first true value. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.3)
    raise TimeoutError


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def kill_all(process):
    """As a power cut would: nobody is left to record that the others died."""
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@contextmanager
def running(log, *line, **options):
    with log.open("a") as output:
        process = psutil.Popen(list(map(str, line)), stdout=output, stderr=output, stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        kill_all(process)


class Api(httpx.Client):
    def __init__(self, port, auth=None):
        super().__init__(base_url=f"http://127.0.0.1:{port}/api", auth=auth, trust_env=False, timeout=60)

    def all(self, kind, **filters):
        return self.post(f"/{kind}/filter", json=filters).raise_for_status().json()

    def start(self, deployment, **settings):
        body = {"state": {"type": "SCHEDULED"}, **settings}
        return self.post(f"/deployments/{deployment}/create_flow_run", json=body).raise_for_status().json()["id"]

    def state(self, run):
        return self.get(f"/flow_runs/{run}").json()["state"]

    def ending(self, run):
        eventually(lambda: self.state(run)["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"))
        return self.state(run)["name"]
