"""The blocks of a Jacobian that relate a complex number to an array.

Compiled code has no complex arrays, so such a block is two real ones until it reaches Python.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from unboxed.derivatives.library.floats import read, sort
from unboxed.frontend.registry import model
from unboxed.lib.boundary.core import ValueConverter, converter
from unboxed.lib.boundary.cpython import call_python
from unboxed.runtime.memory import record
from unboxed.types.machine import Address


class ComplexArray:
    """A record of `real` and `imag`."""


@model(ComplexArray)
class ComplexArrayMethods:
    @property
    def shape(self: Any) -> Any:
        return self.real.shape

    def __len__(self: Any) -> int:
        return len(self.real)

    def __getitem__(self: Any, index: Any) -> Any:
        real, imag = self.real[index], self.imag[index]
        if isinstance(real, np.ndarray):
            return record(ComplexArray, real=real, imag=imag)
        return complex(real, imag)


def block(rows: Any, columns: Any, matrix: Any, first: int, width: int) -> Any:
    """As in JAX, the derivative of a float by a complex number is conjugated."""
    is_result = sort(rows) == "complex"
    shape = columns.shape if is_result else rows.shape
    real, imag = np.empty(shape), np.empty(shape)
    reals, imags = real.reshape(-1), imag.reshape(-1)
    for item in range(real.size):
        at = first + (item if is_result else item * width)
        reals[item] = read(0.0, matrix, at)
        imags[item] = (
            read(0.0, matrix, at + width) if is_result else 0.0 - read(0.0, matrix, at + 1)
        )
    return record(ComplexArray, real=real, imag=imag)


def _joined(real: Any, imag: Any) -> Any:
    joined = real.astype(complex)
    joined.imag = imag
    return joined


@converter(ComplexArray)
class ComplexArrayConverter(ValueConverter):
    def export(array: Any) -> Any:
        return call_python(_joined, Address, array.real, array.imag)
