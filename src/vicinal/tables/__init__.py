"""Users' tables: reading them, matching their ids, encoding their columns, and writing results."""
