"""Searches for the generalisation that meets the guarantees with the least loss."""
