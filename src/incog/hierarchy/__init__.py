"""The ways in which a column's values may be made coarser."""
