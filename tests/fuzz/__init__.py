"""A differential fuzzer: random programs must do the same compiled as they do in CPython."""
