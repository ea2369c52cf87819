"""The datasets of each hole, and their logs."""

import math
from collections import defaultdict
from datetime import datetime
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gossan.datasets.nvcl.service import ReplyError, Service
from gossan.datasets.remote.replies import FetchError

DATASETS, LOGS = "getDatasetCollection.html", "getLogCollection.html"


class Log(NamedTuple):
    id: str
    name: str
    mask: str  # the id of the log that masks it, if the server says


class Dataset(NamedTuple):
    id: str
    hole: str
    modified: str  # empty if the server does not know
    depths: tuple[float, float] | None
    logs: list[Log]

    @property
    def version(self) -> object:
        """Without a date, a change shows only in the depths and the logs."""
        return [self.id, self.modified or [self.depths, sorted(self.logs)]]


def all_datasets(service: Service) -> dict[str, list[Dataset]]:
    """Every hole's datasets, without their logs."""
    holes = defaultdict(list)
    for dataset in _datasets(service, holeidentifier="all", headersonly="yes"):
        holes[dataset.hole].append(dataset)
    return dict(holes)


def datasets_of(service: Service, hole: str) -> list[Dataset]:
    if not (datasets := _datasets(service, holeidentifier=hole)):
        raise FetchError("it has no datasets")
    return [each if each.logs else each._replace(logs=_listed_logs(service, each.id)) for each in datasets]


def _datasets(service: Service, **question: str) -> list[Dataset]:
    collection = service.ask(DATASETS, question, partial(_parsed, "DatasetCollection"))
    return sorted(map(_dataset, collection.iterfind("{*}Dataset")), key=lambda dataset: dataset.id)


def _listed_logs(service: Service, dataset: str) -> list[Log]:
    question = {"datasetid": dataset, "mosaicsvc": "no"}
    return _logs(service.ask(LOGS, question, partial(_parsed, "LogCollection")))


def _parsed(root: str, reply: bytes) -> Element:
    if not reply:
        raise ReplyError("the server sent nothing")
    try:
        collection = ElementTree.fromstring(reply.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError):
        raise ReplyError("the server sent broken XML") from None
    if collection.tag.rpartition("}")[2] != root:
        raise ReplyError(f"the server sent no {root}")
    return collection


def _dataset(element: Element) -> Dataset:
    hole = unquote(_text(element, "boreholeURI").rstrip("/").rpartition("/")[2]) or _text(element, "DatasetName")
    return Dataset(_text(element, "DatasetID"), hole, _modified(element), _depths(element), _logs(element))


def _modified(dataset: Element) -> str:
    try:
        return datetime.fromisoformat(_text(dataset, "modifiedDate")).isoformat()
    except ValueError:
        return ""


def _depths(dataset: Element) -> tuple[float, float] | None:
    try:
        start, end = (float(_text(dataset, f"DepthRange/{{*}}{name}")) for name in ("start", "end"))
    except ValueError:
        return None
    return (start, end) if math.isfinite(start + end) and start < end else None


def _logs(element: Element) -> list[Log]:
    logs = [*element.iterfind("{*}Log"), *element.iterfind("{*}Logs/{*}Log")]
    return [Log(_text(log, "LogID"), _text(log, "logName"), _text(log, "maskLogID")) for log in logs]


def _text(element: Element, path: str) -> str:
    return element.findtext(f"{{*}}{path}", "").strip()
