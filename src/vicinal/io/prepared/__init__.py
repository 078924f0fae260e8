"""The folder that `vicinal prepare` writes, which later commands map into memory."""
