"""Typed SSA with block parameters. `docs/ir.md` describes it by example."""
