"""Runs the cluster example. The first worker to finish two tiles kills itself, and loses them."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import cluster
import raytrace
from dask.distributed import Client, WorkerPlugin


class StopsOnce(WorkerPlugin):
    def __init__(self, marker):
        self.marker, self.finished = marker, 0

    def transition(self, key, start, finish, **details):
        self.finished += (start, finish) == ("executing", "memory")
        if self.finished == 2:
            with contextlib.suppress(FileExistsError):
                self.marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    marker, width, height = Path(sys.argv[1]), 16, 48
    with cluster.local_cluster(2) as workers, Client(workers) as client:
        client.register_plugin(StopsOnce(marker))
        pixels = cluster.render_picture(client, width, height, 2)
    assert pixels == raytrace.render(width, height, 2, list(range(height)))
