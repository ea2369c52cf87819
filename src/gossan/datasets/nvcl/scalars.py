"""A hole's unmixing results, sample by sample, which keeps each mineral paired with its weight."""

import io
import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from gossan.datasets.notation import DEEPEST
from gossan.datasets.nvcl.catalogue import Dataset, Log
from gossan.datasets.nvcl.service import ReplyError, Service
from gossan.datasets.remote.replies import FetchError
from gossan.datasets.scans.results import ALGORITHMS, MASK, MASKED, is_weight, lacking, plain, result_name, unversioned

WINDOW = 250  # metres in one request, which is some 30,000 samples
OVERLAP = 10  # a server may leave out a sample that straddles the end of a window
DEPTHS = ["StartDepth", "EndDepth"]


def download(service: Service, hole: str, datasets: list[Dataset]) -> bytes:
    """Every dataset's results as one Parquet table, laid out like an export from TSG."""
    tables = [_results(service, dataset, logs) for dataset in datasets for logs in _sensors_logs(dataset)]
    if not any(map(len, tables)):
        raise FetchError("it has no system results for SWIR or TIR")
    content = io.BytesIO()
    pl.concat(tables, how="diagonal").select(pl.lit(hole).alias("HoleID"), pl.all()).write_parquet(content)
    return content.getvalue()


def _sensors_logs(dataset: Dataset) -> Iterator[list[Log]]:
    """The results and masks of each sensor, since only logs with the same samples can be asked for together."""
    for algorithms in ALGORITHMS.values():
        named = {name: log for log in reversed(dataset.logs) if (name := result_name(log.name))}
        offered = ([name for name in sorted(named) if name.endswith(algorithm)] for algorithm in algorithms)
        if names := next((names for names in offered if names and not lacking(names, "species")), None):
            logs = [named[name]._replace(name=name) for name in names]
            masks = [log for log in dataset.logs if plain(log.name) == plain(MASK)]
            yield logs + ([mask for mask in masks if mask.id == logs[0].mask] or masks)


def _results(service: Service, dataset: Dataset, logs: list[Log]) -> pl.DataFrame:
    start, end = np.clip(dataset.depths or (0, 0), 0, DEEPEST)
    edges = [-math.inf, *np.arange(start + WINDOW, end, WINDOW).tolist(), math.inf]
    return pl.concat(_window(service, logs, low, high) for low, high in pairwise(edges))


def _window(service: Service, logs: list[Log], low: float, high: float) -> pl.DataFrame:
    """The samples that start from `low` up to `high`. A reply with no header is a gap only in mid-scan."""
    question: dict[str, object] = {"logid": [log.id for log in logs]}
    if math.isfinite(low) or math.isfinite(high):
        # A server leaves out a sample at `startdepth` itself.
        question |= {"startdepth": round(max(low - OVERLAP, -1)), "enddepth": round(min(high + OVERLAP, DEEPEST))}
    ask = partial(service.ask, "downloadscalars.html", question, lambda text: _samples(logs, text) if text else None)
    if (reply := ask()) is None and (reply := ask()) is None and math.isinf(high - low):
        raise ReplyError("the server sent no samples")
    samples = _samples(logs, ",".join(DEPTHS + [log.name for log in logs]).encode()) if reply is None else reply
    return samples.filter(pl.col(DEPTHS[0]).fill_null(-math.inf).is_between(low, high, closed="left"))


def _samples(logs: list[Log], reply: bytes) -> pl.DataFrame:
    """Results by their usual names, and one mask that keeps what all of the logs' masks keep."""
    results = [log.name for log in logs if result_name(log.name)]
    lines = reply.decode("utf-8-sig", "replace").splitlines()
    headers = [unversioned(header) for header in lines[0].split(",")]
    rows = pl.Series(lines[1:], dtype=pl.String).replace("", None).drop_nulls().str.split(",")
    if not set(map(plain, DEPTHS + results)) <= set(headers) or (rows.list.len() != len(headers)).any():
        raise ReplyError("the server sent an incomplete table")

    def cells(position: int) -> pl.Series:
        return rows.list.get(position).str.strip_chars().replace(["null", ""], None)

    table = pl.DataFrame({name: cells(headers.index(plain(name))) for name in DEPTHS + results})
    masks = [cells(n).str.to_lowercase().is_in(MASKED) for n, header in enumerate(headers) if header == plain(MASK)]
    keep = ~pl.any_horizontal(pl.lit(False), *(pl.lit(mask).alias(str(n)) for n, mask in enumerate(masks)))
    try:
        numbers = pl.col(*DEPTHS, *filter(is_weight, results)).cast(pl.Float64)
        return table.with_columns(numbers, keep.fill_null(True).cast(pl.Int8).alias(MASK))
    except pl.exceptions.InvalidOperationError:
        raise ReplyError("the server sent text in place of numbers") from None
