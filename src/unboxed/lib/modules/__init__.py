"""Our version of each Python module, under its name. One is loaded once the user imports it."""
