"""Derivatives of compiled programs, with JAX's signatures.

Each is a compiled call like any other. `library` is its compiled side, and `passes.autodiff` makes
the code. The modules beside them import none of the compiler.
"""

from unboxed.derivatives.custom import custom_jvp, custom_vjp, stop_gradient
from unboxed.derivatives.frameworks import to_jax, to_torch
from unboxed.derivatives.pullbacks import vjp
from unboxed.derivatives.transforms import grad, hessian, jacfwd, jacrev, jvp, value_and_grad

__all__ = [
    "custom_jvp",
    "custom_vjp",
    "grad",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "stop_gradient",
    "to_jax",
    "to_torch",
    "value_and_grad",
    "vjp",
]
