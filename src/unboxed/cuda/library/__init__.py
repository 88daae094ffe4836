"""The compiled side of `unboxed.cuda`. `arrays` waits until it is needed, as it imports NumPy."""

from unboxed.cuda.library import blocks, gpu, graphs, launches

__all__ = ["blocks", "gpu", "graphs", "launches"]
