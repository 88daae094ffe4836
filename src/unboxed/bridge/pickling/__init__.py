"""Pickles `jit` functions and the instances of `jit` classes. No machine code travels.

`saving` says what goes in a pickle, `packing` copies definitions for a pickler that cannot, and
`loading` has the functions that a pickle names.
"""
