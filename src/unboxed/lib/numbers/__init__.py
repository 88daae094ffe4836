"""`int`, `bool` and `float`."""
