"""The `unboxed` command."""
