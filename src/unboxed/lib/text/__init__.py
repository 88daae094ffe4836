"""`str`, and turning values into text."""
