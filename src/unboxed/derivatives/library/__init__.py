"""The compiled side of derivatives, which is loaded once a program has asked for one."""

from unboxed.derivatives.library import custom, tasks

__all__ = ["custom", "tasks"]
