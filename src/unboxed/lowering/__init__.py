"""The layout engine for authors of other compilers. `docs/lowering.md` describes it."""

from unboxed.lowering.existentials import Known, Lowering, existential
from unboxed.types import UNSET

__all__ = ["UNSET", "Known", "Lowering", "existential"]
