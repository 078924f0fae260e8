"""A database: its tables, the keys that join them, and the time of each row."""
