"""Renders the ray tracer's picture in tiles, on a Dask cluster.

pip install 'dask[distributed]'
python examples/cluster.py [--workers 4] [--width 800] [--samples 32] [--out raytrace.png]
"""

from __future__ import annotations

import argparse
from pathlib import Path

from dask.distributed import Client, LocalCluster, progress
from raytrace import png, render

import unboxed

ROWS_IN_A_TILE = 6

render_tile = unboxed.jit(render)


def local_cluster(workers: int) -> LocalCluster:
    """One process for each worker, all listening on this machine alone."""
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def render_picture(client: Client, width: int, height: int, samples: int) -> list[int]:
    """Dask sends `render_tile` to the workers, and renders a tile again if its worker is lost."""
    rows = list(range(height))
    tiles = [
        client.submit(render_tile, width, height, samples, rows[top : top + ROWS_IN_A_TILE])
        for top in range(0, height, ROWS_IN_A_TILE)
    ]
    progress(tiles, notebook=False)
    return [byte for tile in client.gather(tiles) for byte in tile]


def main() -> None:
    parser = argparse.ArgumentParser(description="Render a picture on several processes.")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--width", type=int, default=800)
    parser.add_argument("--samples", type=int, default=32, help="paths for each pixel")
    parser.add_argument("--out", type=Path, default=Path("raytrace.png"))
    options = parser.parse_args()
    width, height = options.width, options.width * 9 // 16
    if width < 8 or options.samples < 1 or options.workers < 1:
        parser.error("the width must be at least 8, and the samples and the workers at least 1")

    with local_cluster(options.workers) as cluster, Client(cluster) as client:
        pixels = render_picture(client, width, height, options.samples)
    options.out.write_bytes(png(width, height, pixels))
    print(f"\nWrote {options.out.resolve()}: {width} x {height}, on {options.workers} workers")


if __name__ == "__main__":
    main()
