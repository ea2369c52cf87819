"""The demo as a user runs it, with Prefect. It is run once, however many workers test it."""

import os

from filelock import FileLock
from support import command

# Any attempt by the command or its Prefect server to reach beyond loopback is refused and recorded.
WATCHER = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        host = arguments[1][0] if event == "socket.connect" and isinstance(arguments[1], tuple) else arguments[0]
        if isinstance(host, (str, bytes)) and os.fsdecode(host) not in ("127.0.0.1", "::1", "localhost"):
            with open(os.environ["OUTBOUND"], "a") as log:
                print(host, file=log)
            raise OSError("outbound call")

sys.addaudithook(watch)
"""


def run_demo(folder):
    """Fill `folder` with `demo`, `prefect`, `stdout`, and `outbound` if the command tried to call anyone."""
    with FileLock(folder / "lock"):
        if not (folder / "stdout").exists():
            (folder / "sitecustomize.py").write_text(WATCHER)
            telemetry = ("DO_NOT_TRACK", "PREFECT_SERVER_ANALYTICS_ENABLED", "GX_ANALYTICS_ENABLED")
            environment = {name: value for name, value in os.environ.items() if name not in telemetry} | {
                "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])),
                "OUTBOUND": str(folder / "outbound"),
                "PREFECT_HOME": str(folder / "prefect"),
            }
            done = command("demo", folder / "demo", env=environment)
            assert done.returncode == 0, done.stderr
            (folder / "stdout").write_text(done.stdout)
    return folder / "demo/out"
