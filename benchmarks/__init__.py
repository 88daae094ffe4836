"""Times unboxed beside CPython, Numba and C++. The method is in docs/benchmarks.md."""
