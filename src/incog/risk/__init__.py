"""How identifiable the people in a table are."""
