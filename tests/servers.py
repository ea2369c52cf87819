"""Real servers on loopback: a web server that can be made to misbehave, and an S3 store."""

import hashlib
import json
import os
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import trustme

from gossan.datasets.remote import replies

KEY, SECRET = "AKIADUMMYKEY", "dummy/secret+key"
DRIPS = {
    "dripping headers": b"HTTP/1.1 200 OK\r\nX-Slow: ",
    "dripping body": b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Length: 999999\r\n\r\n',
}


class Site(ThreadingHTTPServer):
    """Serves `files`, by path or by path and query. Each of `faults` spoils one reply, in turn."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.extra_headers, self.faults = {}, {}, []
        self.requests, self.sent, self.posted = [], [], []
        self.etags, self.lengths, self.closing = True, True, threading.Event()
        self.on_request = lambda path: None
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"https://{self.host}"

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server, unquote(self.path.partition("?")[0])
        site.requests.append((self.path, self.headers["Authorization"]))
        site.on_request(self.path)
        body = site.files.get(self.path, site.files.get(path))
        fault = site.faults.pop(0) if site.faults else None
        if fault == "silent":
            return site.closing.wait()
        if fault == 302:
            self.send_response(fault)
            self.send_header("Location", site.extra_headers["Location"])
            return self.end_headers()
        if isinstance(fault, tuple):  # a status, and its Retry-After
            self.send_response(fault[0])
            self.send_header("Retry-After", fault[1])
            return self.end_headers()
        if fault in DRIPS:
            self.wfile.write(DRIPS[fault])
            while not site.closing.wait(0.02):
                self.wfile.write(b"x")
            return None
        if isinstance(fault, int) or body is None:
            return self.send_error(fault or 404)
        body = fault if isinstance(fault, bytes) else body
        etag = f'"{hashlib.md5(body).hexdigest()}"'
        unchanged = site.etags and self.headers["If-None-Match"] == etag
        self.send_response(304 if unchanged else 200)
        headers = {"ETag": site.etags and etag, "Content-Length": site.lengths and str(len(body)), **site.extra_headers}
        for name in filter(headers.get, headers):
            self.send_header(name, headers[name])
        self.end_headers()
        if not unchanged:
            site.sent.append(path)
            self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)
        return None

    def do_POST(self):
        site, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = site.faults.pop(0) if site.faults else 204
        if status == 204:
            site.posted.append({"path": self.path, **body})
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        """Keeps the server's own log out of what tests search for credentials."""


@contextmanager
def website(monkeypatch, secure=True):
    """HTTPS, under a throwaway certificate authority that only this test trusts."""
    site, authority = Site(), trustme.CA()
    if secure:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        site.socket = context.wrap_socket(site.socket, server_side=True)
    else:
        site.url = f"http://{site.host}"
    threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
    with site, authority.cert_pem.tempfile() as site.bundle:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", site.bundle)
        monkeypatch.setenv("NETRC", os.devnull)
        monkeypatch.setattr(replies, "BACKOFF_SECONDS", 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()


@contextmanager
def s3_store(monkeypatch):
    """A client of an empty store, to which the environment points every other client."""
    import boto3
    from moto.s3.models import s3_backends
    from moto.server import ThreadedMotoServer

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    try:
        yield boto3.Session().client("s3")
    finally:
        server.stop()
        s3_backends.reset()
