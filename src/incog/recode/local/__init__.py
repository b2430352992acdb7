"""Local recoding: each class is generalised only as far as its own rows need."""
