"""The errors that a request can get, in the form that FastAPI gives its own."""

import re

Place = list[str | int]

_FIELD_OF_FLAG = {"--for": "ids"} | {
    f"--{n}": n for n in ("top", "at", "nodes", "edges", "pairs", "graphs")
}
_FLAG = re.compile(r"(?<![\w'-])--[a-z][a-z-]*")


class RequestError(Exception):
    """A request that gets this status. Each fault has a place in the body, and a message."""

    def __init__(self, status: int, *faults: tuple[Place, str]) -> None:
        self.status = status
        self.detail = [
            {"loc": ["body", *place], "msg": message, "type": "value_error"}
            for place, message in faults
        ]


def for_clients(message: str) -> str:
    """Put fields in place of flags, and leave out any advice that needs the command line."""
    message = _FLAG.sub(lambda flag: _FIELD_OF_FLAG.get(flag[0], flag[0]), message)
    cause, *advice = re.split(r"(?<=\.) ", message)
    return " ".join([cause, *(sentence for sentence in advice if not _FLAG.search(sentence))])
