"""Works out what each column is, from its name and its values."""
