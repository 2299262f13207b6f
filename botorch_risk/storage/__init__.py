"""A study's log in a SQLite file, and the stored form of its settings."""
