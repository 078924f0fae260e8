"""Reads a database's tables and declared keys. Connections only read."""
