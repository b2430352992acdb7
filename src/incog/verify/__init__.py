"""Judges a written file, with plain Polars and none of the search's code."""
