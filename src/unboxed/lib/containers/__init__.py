"""The built-in containers."""
