"""Compiled functions as differentiable operations of PyTorch and JAX, on the CPU."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from unboxed.bridge.function import make_jit, options_of
from unboxed.derivatives.pullbacks import vjp
from unboxed.derivatives.transforms import Function


def _over(values: Any, function: Function) -> Any:
    return tuple(map(function, values)) if isinstance(values, tuple) else function(values)


def _plain(array: Any) -> Any:
    """An array of rank zero is passed as the scalar that code is written for."""
    return array if array.ndim else array[()]


def to_torch(fun: Function) -> Any:
    """A `torch.autograd.Function` whose `apply` passes tensors to `fun` as NumPy arrays.

    `fun` gives a float, an array, or a tuple of those.
    """
    torch = importlib.import_module("torch")

    def as_array(value: Any) -> Any:
        return _plain(value.detach().numpy()) if torch.is_tensor(value) else value

    def as_tensor(value: Any) -> Any:
        return torch.as_tensor(value, dtype=torch.float64 if type(value) is float else None)

    def forward(context: Any, *args: Any) -> Any:
        context.arrays = tuple(map(as_array, args))
        result, context.pullback = vjp(_spread, (fun, context.arrays))
        return _over(result, as_tensor)

    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, *cotangents: Any) -> Any:
        given = tuple(map(as_array, cotangents))
        ((_, gradients),) = context.pullback(given if len(given) > 1 else given[0])
        wanted = zip(gradients, context.needs_input_grad, strict=True)
        return tuple(as_tensor(gradient) if is_wanted else None for gradient, is_wanted in wanted)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type(getattr(fun, "__name__", "Compiled"), (torch.autograd.Function,), methods)


def _spread(call: Any) -> Any:
    return call[0](*call[1])


def to_jax(fun: Function, result: Any = None) -> Function:
    """A function of JAX arrays that calls `fun`, and that `jax.jit`, `grad` and `vmap` accept.

    `result` is a `jax.ShapeDtypeStruct`, a tuple of them, or a function that gives them from the
    arguments. Without it, `fun` must give one float.
    """
    jax, np = importlib.import_module("jax"), importlib.import_module("numpy")
    compiled = make_jit(fun, options_of(fun))

    def call_back(function: Function, shapes: Any, *args: Any) -> Any:
        def on_host(*given: Any) -> Any:
            found = function(*jax.tree.map(lambda array: _plain(np.array(array)), given))
            return jax.tree.map(lambda value, like: np.asarray(value, like.dtype), found, shapes)

        return jax.pure_callback(on_host, shapes, *args, vmap_method="sequential")

    def pulled_back(args: Any, cotangent: Any) -> Any:
        return vjp(_spread, (fun, args))[1](cotangent)[0][1]

    def call(*args: Any) -> Any:
        shapes = result(*args) if callable(result) else result
        return call_back(
            compiled, shapes or jax.ShapeDtypeStruct((), jax.numpy.result_type(float)), *args
        )

    def backward(args: Any, cotangent: Any) -> Any:
        gradients = call_back(pulled_back, jax.eval_shape(lambda: args), args, cotangent)
        return jax.tree.map(lambda one: one if one.dtype.kind == "f" else None, gradients)

    wrapped = jax.custom_vjp(call)
    wrapped.defvjp(lambda *args: (call(*args), args), backward)
    return functools.wraps(fun, updated=())(lambda *args: wrapped(*args))
