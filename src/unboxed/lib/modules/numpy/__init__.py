"""NumPy's scalars and arrays. This is loaded only once the user has imported NumPy."""

from unboxed.lib.modules.numpy import arrays, creation, crossing, scalars

__all__ = ["arrays", "creation", "crossing", "scalars"]
