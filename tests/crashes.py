"""Runs in real processes that are killed outright at a chosen moment."""

import multiprocessing
import os
import signal
import sys

from gossan.stages import pipeline

# Children are forked from a server that has only imported these, which saves seconds for each.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["gossan", "great_expectations", "lightgbm", "gossan.stages.publish", "dask.array"])


def _die_at(file, event, ending, count):
    seen = 0

    def watch(name, arguments):
        nonlocal seen
        writes = name != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if name == event and writes and ending in str(arguments[1 if name != "open" else 0]):
            seen += 1
            if seen == count:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    pipeline.run(pipeline.Request(file), pipeline.Runner())


def killed_run(file, event, part_of_path, count=1):
    """Run until just before the `count`-th such file operation. True if that was reached."""
    process = PROCESSES.Process(target=_die_at, args=(file, event, part_of_path, count))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0
