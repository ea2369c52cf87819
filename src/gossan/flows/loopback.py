"""Prefect's server, as a script that lives only as long as the process that started it.

Its arguments are a listening socket's descriptor, and `ui` or `temporary`. It stops when its
standard input closes, which the system does however the parent dies.
"""

import gc
import os
import sys
import threading
from socket import socket
from typing import Any

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

STOPPING_SECONDS = 10


def own_pages_only(app: Any) -> Any:
    """Without this, any site open in the operator's browser could start runs."""

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            local = host.partition(":")[0] in ("127.0.0.1", "localhost")
            if not local or headers.get("origin", f"http://{host}") != f"http://{host}":
                return await PlainTextResponse("Only this server's own pages may call it.", 403)(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def main(descriptor: str, kind: str) -> None:
    def stop_with_parent() -> None:
        os.read(0, 1)
        server.should_exit = True
        threading.Event().wait(STOPPING_SECONDS)
        os._exit(1)

    gc.set_threshold(10_000)  # as in the command, it shortens the imports
    from prefect.server.api.server import create_app

    app = own_pages_only(create_app(ephemeral=kind == "temporary", final=True))
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="on", timeout_graceful_shutdown=1))
    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([socket(fileno=int(descriptor))])
    os._exit(0)  # the database is closed by now, and unloading Prefect takes a second


if __name__ == "__main__":
    main(*sys.argv[1:])
