from tests.job.conftest import command, folder

__all__ = ["command", "folder"]
