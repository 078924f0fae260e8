"""Checks stored data against its record, before anything is built from it."""

from functools import cache
from typing import Any, TypeVar, cast

from vicinal.errors import InputError, quoted

Record = TypeVar("Record")


class NewerFormatError(Exception):
    """The data holds something that this release does not know. The message says what."""


class DamagedError(Exception):
    """The data is not what its record describes."""


class RegistrationError(InputError):
    """The data is sound, but it needs a user's model that is not registered as it was."""


def checked(kind: type[Record], data: Any) -> Record:
    """Return `data` as that kind of record, or raise `DamagedError` if it is not one."""
    from pydantic import ValidationError

    try:
        return _validator(cast(Any, kind)).validate_python({"record": data})["record"]
    except ValidationError as error:
        faults = error.errors()
        if all(fault["type"] == "extra_forbidden" for fault in faults):
            keys = quoted(fault["loc"][-1] for fault in faults)
            raise NewerFormatError(f"the key {keys}") from error
        raise DamagedError(str(error)) from error


@cache
def _validator(kind: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    # A record takes its configuration from what holds it, so it is put in a dictionary.
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(dict[str, kind], config=config)
