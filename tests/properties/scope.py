"""The names that rows and values may use."""
# ruff: noqa: F401

import array
import bisect
import cmath
import contextlib
import copy
import ctypes
import dataclasses
import functools
import heapq
import importlib.util
import io
import itertools
import logging
import math
import mmap
import operator
import queue
import random
import re
import statistics
import struct
import sys
import time
import types
import typing
import warnings
from collections import Counter, OrderedDict, defaultdict, deque
from math import inf, nan

np = None
if importlib.util.find_spec("numpy"):
    import numpy as np

    from properties.arrays import laid

    BODY = np.dtype([("at", np.float32), ("count", np.int64)])


class Raised(Warning):
    """The one warning that is not ignored."""


class Printer(logging.Handler):
    def emit(self, record):
        print(record.levelname, record.getMessage())


@dataclasses.dataclass
class Box:
    count: int
    items: list


class Plain:
    def __init__(self, count):
        self.count = count


class Pair(ctypes.Structure):
    _fields_ = (("small", ctypes.c_int8), ("large", ctypes.c_int64))


class Overlay(ctypes.Union):
    _fields_ = (("whole", ctypes.c_uint32), ("real", ctypes.c_float))


Triple = ctypes.c_int16 * 3
Count = typing.NewType("Count", int)
HEADER = struct.Struct(">2sHi")
PATTERN = re.compile(r"(?P<first>a)(b)?|\s")


def taken(items):
    """The start of what may never end."""
    return list(itertools.islice(items, 12))


def inside(context, function):
    with context:
        return function()


def caught(error):
    try:
        raise error
    except BaseException as again:
        return again.args, str(again), repr(again)


def echo(limit):
    heard = 0
    while heard < limit:
        try:
            heard = (yield heard) or heard + 1
        except KeyError:
            yield -1


def total(*numbers, start=0):
    return sum(numbers, start)


def doubled(value):
    return value * 2
