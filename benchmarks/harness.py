"""Run Gossan beside a peer on the same input and threads, check that they agree, and print the figures."""

import argparse
import ctypes
import gc
import math
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

REPEATS = 5
PATIENCE = 5.0  # Seconds, after which a side is not run again.
LINE = "{:<54} {:<13} {:>9} {:>9} {:>8} {:>7} {:>10} {:>8}  {}"
HEADINGS = ("Work", "Peer", "Gossan s", "Peer s", "Ratio", "Target", "Gossan MB", "Peer MB", "")


def assert_close(ours: Any, theirs: Any) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


@dataclass(frozen=True)
class Row:
    """Two ways to do the same work. Whatever should not be timed is done before the row is made."""

    work: str
    peer_name: str
    gossan: Callable[[], Any]
    peer: Callable[[], Any]
    target: float | None = None  # How many times faster Gossan should be.
    check: Callable[[Any, Any], None] = assert_close
    threads: int = 1  # Enforced on BLAS and OpenMP; a side with its own pool must size it to match.


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float  # Above what the process held before the call, answer included. NaN except on Linux.


def compare(row: Row, clock: Callable[[], float] = time.perf_counter) -> tuple[Measurement, Measurement]:
    """Measure Gossan and then its peer. The check comes first, and so also warms both up."""
    with threadpool_limits(row.threads):
        row.check(row.gossan(), row.peer())
        return measure(row.gossan, clock), measure(row.peer, clock)


def measure(work: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> Measurement:
    """The best time and the highest peak of several runs."""
    times: list[float] = []
    peaks = []
    while len(times) < REPEATS and sum(times) < PATIENCE:
        _reset_peak()
        held, start = _peak_mb(), clock()
        work()
        times.append(clock() - start)
        peaks.append(_peak_mb() - held)
    return Measurement(min(times), max(peaks))


def main(*sources: Callable[[], Iterable[Row]]) -> None:
    """The command line of a benchmark module, given its functions that yield rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run only the groups whose name has this in it")
    parser.add_argument("--cpu", action="store_true", help="measure process CPU time, for a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    print(LINE.format(*HEADINGS).rstrip())
    for source in sources:
        if options.only in source.__name__:
            for row in source():
                print(_describe(row, *compare(row, clock)), flush=True)


def _describe(row: Row, gossan: Measurement, peer: Measurement) -> str:
    ratio = peer.seconds / gossan.seconds
    return LINE.format(
        row.work,
        row.peer_name,
        f"{gossan.seconds:.4f}",
        f"{peer.seconds:.4f}",
        f"{ratio:.1f}x",
        f"{row.target:g}x" if row.target else "-",
        f"{gossan.peak_mb:.0f}",
        f"{peer.peak_mb:.0f}",
        "below target" if row.target and ratio < row.target else "",
    ).rstrip()


def _reset_peak() -> None:
    """Hand freed memory back, so that reusing it counts, and restart the process's high-water mark."""
    gc.collect()
    if sys.platform == "linux":
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
        Path("/proc/self/clear_refs").write_text("5")


def _peak_mb() -> float:
    if sys.platform != "linux":
        return math.nan
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6
