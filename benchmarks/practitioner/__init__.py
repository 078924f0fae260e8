"""Runs auto beside what a practitioner would write instead. `__main__` has the command."""
