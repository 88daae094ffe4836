"""The built-in numbers, and the buffers of numbers that are shared with Python."""
