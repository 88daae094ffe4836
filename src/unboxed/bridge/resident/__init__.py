"""`jit` classes, whose instances stay in native memory between calls.

An instance is an ordinary object until compiled code takes it. It is then *away*: its fields are in
the heap of a `Home`, and the Python object is a handle. One program serves every call that uses a
home, so they all agree on the types. When a call needs other types, all the instances are
*recalled*, the program is compiled again, and they go away again as they are used.
"""
