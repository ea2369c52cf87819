"""Prefect's server, as a script that lives only as long as the process that started it.

Its arguments are a port, or 0 for any, and `ui` or `temporary`. It prints the port that it listens on, or why it
cannot. It stops when its standard input closes, which the system does however the parent dies.
"""

import os
import signal
import socket
import sys
import threading
from types import FrameType
from typing import Any

from gossan.runtime import tune_process, with_stack_reserved

STOPPING_SECONDS = 10


def own_pages_only(app: Any) -> Any:
    """Without this, any site open in the operator's browser could start runs."""
    from starlette.datastructures import Headers
    from starlette.responses import PlainTextResponse

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            local = host.partition(":")[0] in ("127.0.0.1", "localhost")
            if not local or headers.get("origin", f"http://{host}") != f"http://{host}":
                return await PlainTextResponse("Only this server's own pages may call it.", 403)(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def main(port: str, kind: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # so that it outlasts a Ctrl-C, and records how the run ended
    try:
        listener = socket.create_server(("127.0.0.1", int(port)))
    except OSError as error:
        print(os.strerror(error.errno or 0))
        return
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an acknowledgement
    print(listener.getsockname()[1], flush=True)
    os.dup2(2, 1)  # whatever else is printed goes to the log
    tune_process()
    with_stack_reserved(_serve, listener, kind)


def _serve(listener: socket.socket, kind: str) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            if sig != signal.SIGINT:
                super().handle_exit(sig, frame)

    def stop_with_parent() -> None:
        os.read(0, 1)
        server.should_exit = True
        threading.Event().wait(STOPPING_SECONDS)
        os._exit(1)

    app = own_pages_only(create_app(ephemeral=kind == "temporary", final=True))
    server = Server(uvicorn.Config(app, log_level="critical", lifespan="on", timeout_graceful_shutdown=1))
    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])
    os._exit(0)  # the database is closed by now, and unloading Prefect takes a second


if __name__ == "__main__":
    main(*sys.argv[1:])
