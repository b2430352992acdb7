"""What each column is, what must be guaranteed and by which method."""
