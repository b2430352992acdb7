"""Who, among the people in a file, is unique in the population that it was drawn from."""
