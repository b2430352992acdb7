"""Global recoding: one level per column, the same for every row."""
