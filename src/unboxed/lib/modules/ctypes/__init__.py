"""ctypes data: structures, unions, arrays, bit-fields, scalars and pointers, with C's layout.

An object from Python is shared, never copied. A class that the running ctypes lays out differently
from C is refused, as are `c_wchar_p` and `py_object` values.
"""

from unboxed.lib.modules.ctypes import functions, pointers, records, strings  # noqa: F401
