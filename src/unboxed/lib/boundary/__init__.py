"""Conversion between Python objects and native values, compiled for each type."""
