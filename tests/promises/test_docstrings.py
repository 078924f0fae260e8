"""Every public name is documented, with all its arguments."""

import inspect
import re

import pytest

import vicinal
from tools.public import is_built_by_users, public_things

THINGS = dict(public_things("vicinal", vicinal))
PACKAGES = [name for name, thing in THINGS.items() if inspect.ismodule(thing)]


def own_text(thing):
    """PyTorch's docstring for `forward` says nothing of one of ours."""
    if not inspect.isclass(thing):
        return thing.__doc__ or ""
    of_constructor = thing.__init__.__doc__ if "__init__" in vars(thing) else None
    return "\n".join(filter(None, [thing.__doc__, of_constructor]))


def arguments_of(thing):
    if inspect.isclass(thing):
        return inspect.signature(thing).parameters if is_built_by_users(thing) else []
    return inspect.signature(thing).parameters if inspect.isroutine(thing) else []


def package_of(name):
    return max((each for each in PACKAGES if f"{name}.".startswith(f"{each}.")), key=len)


@pytest.mark.parametrize("package", PACKAGES)
def test_docstrings(package):
    faults = []
    for name, thing in THINGS.items():
        can_have_one = callable(thing) or isinstance(thing, property) or inspect.ismodule(thing)
        if package_of(name) != package or not can_have_one:
            continue
        text = own_text(thing)
        described = re.findall(r"(?m)^\s+\*{0,2}(\w+):", text)
        missing = [each for each in arguments_of(thing) if each not in (*described, "self")]
        if not text.strip() or missing:
            faults.append(f"{name}: {', '.join(missing) or 'no docstring'}")
    assert not faults, "\n".join(faults)
