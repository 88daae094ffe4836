"""The tables, by name. `notation.py` says how to read one."""

from properties.scope import np
from properties.tables import containers, modules, numbers, text

_FILES = [numbers, text, containers, modules]
if np:
    from properties.tables import numpy

    _FILES.append(numpy)

TABLES = {table.name: table for file in _FILES for table in file.TABLES}
