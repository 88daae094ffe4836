"""Keeps compiled code between processes. Reading it back imports none of the compiler."""
