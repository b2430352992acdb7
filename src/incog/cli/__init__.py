"""The command line: parses a request and shows a result."""
