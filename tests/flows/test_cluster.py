"""The same run on a `dask.distributed` cluster of real processes."""

import os
import signal

import pytest
import xarray as xr
from distributed import Client, LocalCluster, SchedulerPlugin
from surveys import every_kind


class KillAWorker(SchedulerPlugin):
    """Kills the worker that finishes the fortieth task, while it holds others."""

    def __init__(self, processes):
        self.processes, self.finished, self.killed = processes, 0, None

    def transition(self, key, start, finish, *_, worker=None, **__):
        if finish == "memory" and str(key).startswith("tile"):
            self.finished += 1
            if self.finished == 40:
                os.kill(self.processes[worker], signal.SIGKILL)
                self.killed = worker


@pytest.mark.slow
def test_a_cluster_gives_identical_results_and_survives_a_killed_worker(tmp_path):
    on_threads = every_kind(tmp_path / "threads", 32).run()
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, set_as_default=False) as client:
        cluster.scheduler.add_plugin(killer := KillAWorker(client.run(os.getpid)))
        on_cluster = every_kind(tmp_path / "cluster", 32).run(scheduler=cluster.scheduler_address)
    assert killer.killed
    xr.testing.assert_identical(on_cluster.cube, on_threads.cube)
    xr.testing.assert_identical(on_cluster.maps("gold"), on_threads.maps("gold"))
    assert on_cluster.metrics("gold") == on_threads.metrics("gold")
