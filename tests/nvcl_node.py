"""A node of the National Virtual Core Library on loopback, whose replies have the forms of real ones."""

import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np

from gossan.datasets.demo.drilling import unmixed

ERROR_PAGE = b"<!DOCTYPE HTML>\n<html><body><h1>Usage</h1></body></html>"


@dataclass
class Dataset:
    id: str
    hole: str
    depths: np.ndarray
    logs: dict  # each log's name and values, by its id
    modified: str | None = "2022-09-14T14:38:39+09:30"
    masks: dict = field(default_factory=dict)  # the id of each log's mask
    version: str = "_v704"  # which servers before 2.3.3.4 do not add to a header

    def add(self, algorithm, amounts, keep=None):
        mask = f"{self.id}-mask-{algorithm}"
        self.logs[mask] = "Final Mask", np.ones(len(self.depths)) if keep is None else keep
        for name, values in unmixed(amounts, algorithm).items():
            self.logs[log := f"{self.id}-{len(self.logs)}"] = name, values
            self.masks[log] = mask
        return self

    def xml(self, with_logs):
        date = f"<modifiedDate>{self.modified}</modifiedDate>" if self.modified else ""
        return (
            f"<Dataset><DatasetID>{self.id}</DatasetID><boreholeURI>http://example.org/borehole/{self.hole}</boreholeURI>"
            f"{date}<DepthRange><start>{self.depths.min()}</start><end>{self.depths.max()}</end></DepthRange>"
            f"<Logs>{self.logs_xml() * with_logs}</Logs></Dataset>"
        )

    def logs_xml(self):
        return "".join(
            f"<Log><LogID>{log}</LogID><logName>{name}</logName><maskLogID>{self.masks.get(log, '')}</maskLogID></Log>"
            for log, (name, _) in self.logs.items()
        )

    def csv(self, logs, start, end):
        names, columns = zip(*(self.logs[log] for log in sorted(logs)), strict=True)
        rows = [row for row in zip(self.depths, self.depths, *columns, strict=True) if start < row[0] < end]
        names = [re.sub(r"\W", "_", name) + self.version for name in names]
        lines = [["null" if cell is None or cell != cell else str(cell) for cell in row] for row in rows]
        return "".join(",".join(line) + "\n" for line in [["StartDepth", "EndDepth", *names], *lines]) if rows else ""


class Node(ThreadingHTTPServer):
    """Serves `holes` (names by id) and their `datasets`. `instead(page, question)` may give bytes or a status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.holes, self.datasets, self.asked, self.page_size = {}, [], [], 1000
        self.instead = lambda page, question: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.source = {
            "kind": "core_scans",
            "path": f"{self.url}/NVCLDataServices/",
            "nvcl": {"wfs": f"{self.url}/ows"},
        }

    def scan(self, hole, name, depths, **keys):
        self.holes[hole] = name
        self.datasets.append(Dataset(f"{hole}-{len(self.datasets)}", hole, np.asarray(depths), {}, **keys))
        return self.datasets[-1]

    def downloaded(self):
        """The holes whose results have been asked for since the last call."""
        asked, self.asked = self.asked, []
        return sorted({question["logid"][0].split("-")[0] for _, question in asked if "logid" in question})

    def ows(self, question):
        start = int(question.get("startIndex", [0])[0])
        features = [
            {
                "id": f"gsml.borehole.{hole}",
                "geometry": {"type": "Point", "coordinates": [130 + n, -30]},
                "properties": {"name": name, "nvclCollection": "true"},
            }
            for n, (hole, name) in enumerate(self.holes.items())
        ]
        return json.dumps({"features": features[start : start + self.page_size], "totalFeatures": len(features)})

    def getDatasetCollection(self, question):
        (hole,), with_logs = question["holeidentifier"], "headersonly" not in question
        datasets = "".join(each.xml(with_logs) for each in self.datasets if hole in (each.hole, "all"))
        return f'<?xml version="1.0"?><DatasetCollection>{datasets}</DatasetCollection>'

    def getLogCollection(self, question):
        logs = "".join(each.logs_xml() for each in self.datasets if [each.id] == question["datasetid"])
        return f"<LogCollection>{logs}</LogCollection>"

    def downloadscalars(self, question):
        (dataset,) = [each for each in self.datasets if each.logs.keys() >= set(question["logid"])]
        start, end = float(question.get("startdepth", [-1e9])[0]), float(question.get("enddepth", [1e9])[0])
        return dataset.csv(question["logid"], start, end)

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(urlsplit(self.path).query)

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["Content-Length"])).decode())

    def answer(self, query):
        node, question = self.server, parse_qs(query) | {"method": self.command}
        page = urlsplit(self.path).path.rpartition("/")[2].removesuffix(".html")
        node.asked.append((page, question))
        if (reply := node.instead(page, question)) is None:
            reply = getattr(node, page)(question).encode()
        if isinstance(reply, int):
            return self.send_error(reply)
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        return self.wfile.write(reply)

    def log_message(self, *arguments):
        pass


@contextmanager
def nvcl_node(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Node() as node:
        threading.Thread(target=node.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield node
        finally:
            node.shutdown()
