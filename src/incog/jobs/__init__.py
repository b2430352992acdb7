"""One module per command: the only place where capabilities meet."""
