"""Every library function against CPython or NumPy, on edge values. See docs/properties.md."""
