"""Calls from CPython: the `jit` function object, and compiling and loading what it runs."""
