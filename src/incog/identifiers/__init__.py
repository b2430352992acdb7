"""Replacements for direct identifiers, and the private files that make them repeatable."""
