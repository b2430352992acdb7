"""SQL databases: SQLite files and PostgreSQL servers."""
