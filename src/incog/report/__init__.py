"""Puts results into words and pictures, for the terminal and for HTML."""
