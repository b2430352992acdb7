"""Reading tables, coding them as integers, counting classes and writing files."""
