"""Draws docs/benchmarks.png from the tables on the benchmark page. It needs the extra `bench`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
#: For each peer, the column of its ratios, the power that makes them speeds, and the target.
PEERS = {
    "C++": ("unboxed / C++", -1, 1),
    "Numba": ("unboxed / Numba", -1, 2),
    "PyPy": ("PyPy / unboxed", 1, 4),
}


def _timings(column: str) -> Iterator[tuple[str, float]]:
    """Each program's name and ratio, from the tables of times that have this column."""
    for paragraph in PAGE.read_text().split("\n\n"):
        header, *rows = ([c.strip() for c in line.split("|")] for line in paragraph.split("\n"))
        for cells in rows[1:] if column in header else ():
            if cells[2].endswith("s"):  # which leaves out means, and tables of memory
                yield cells[1], float(cells[header.index(column)])


def main() -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for axes, (peer, (column, power, target)) in zip(
        figure.subplots(1, len(PEERS)), PEERS.items(), strict=True
    ):
        speeds = sorted((ratio**power, name) for name, ratio in _timings(column))
        bars = axes.barh([name for _, name in speeds], [speed for speed, _ in speeds])
        axes.bar_label(bars, fmt="%.1f", padding=2)
        axes.axvline(target, color="black", linestyle=":", label="target for the mean")
        axes.set_title(f"Speed over {peer}")
        axes.margins(x=0.2)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower right")
    figure.savefig(PAGE.with_suffix(".png"), dpi=90)


if __name__ == "__main__":
    main()
