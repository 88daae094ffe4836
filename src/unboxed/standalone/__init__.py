"""Builds a file into a C library that runs with no Python present."""
