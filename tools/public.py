"""Lists the public names. The reference shows these, and the tests hold them to their promises."""

import inspect
from collections.abc import Iterator
from typing import Any


def public_things(name: str, thing: Any) -> Iterator[tuple[str, Any]]:
    """Yield each public name with what it stands for."""
    yield name, thing
    if inspect.ismodule(thing) or inspect.isclass(thing):
        for member in public_members(thing):
            yield from public_things(f"{name}.{member}", getattr(thing, member))


def public_members(thing: Any) -> list[str]:
    if inspect.ismodule(thing):
        return list(thing.__all__)
    names = dict.fromkeys(name for kind in thing.__mro__ if _is_ours(kind) for name in vars(kind))
    # scikit-learn adds methods such as set_score_request, and may change them.
    return [
        name
        for name in names
        if (not name.startswith("_") or name == "__call__") and not name.endswith("_request")
    ]


def is_built_by_users(kind: type) -> bool:
    has_constructor = any("__init__" in vars(each) for each in kind.__mro__ if _is_ours(each))
    return has_constructor and "constructor is internal" not in " ".join(str(kind.__doc__).split())


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("vicinal")
