"""The result store: a record of each request and its items, in SQLite or PostgreSQL."""
