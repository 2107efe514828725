"""The frames that led to an op, and the variables in them."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

RUNTIME = os.path.dirname(__file__) + os.sep
MACHINERY = (RUNTIME, os.path.dirname(torch.__file__) + os.sep, "<frozen", "<eval_with_key")
_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"]


def outwards(frame: FrameType | None) -> list[FrameType]:
    found = []
    while frame is not None:
        found.append(frame)
        frame = frame.f_back
    return found


def frames(skipped: str | tuple[str, ...] = MACHINERY) -> list[FrameType]:
    """The stack, innermost first, without the files whose paths start with `skipped`."""
    return [frame for frame in outwards(sys._getframe()) if not frame.f_code.co_filename.startswith(skipped)]


def is_users(path: str) -> bool:
    return "-packages" + os.sep not in path and not path.startswith((_STANDARD_LIBRARY, *MACHINERY))


def variables(*, only_users: bool = False) -> Iterator[tuple[str, Any]]:
    """The locals of each frame and the globals of the user's, innermost first, with the attributes of `self`."""
    visited = set()
    for frame in frames():
        scopes = [frame.f_locals]
        if is_users(frame.f_code.co_filename):
            scopes.append(frame.f_globals)
        elif only_users:
            continue

        for scope in scopes:
            if id(scope) not in visited:
                # Only a module's scope can come twice, and it lives on, so its id is never used again.
                if scope is frame.f_globals:
                    visited.add(id(scope))
                yield from _named(scope)


def _named(scope: Any) -> Iterator[tuple[str, Any]]:
    for name, value in list(scope.items()):
        # A notebook keeps its outputs under such names.
        if not str(name).startswith("_"):
            yield name, value

    for name, value in list(attributes(scope.get("self")).items()):
        yield f"self.{name}", value


def attributes(holder: object) -> dict[str, Any]:
    """What an object stores, read without running any of its code."""
    try:
        stored = object.__getattribute__(holder, "__dict__")
    except AttributeError:
        return {}
    return stored if isinstance(stored, dict) else {}


def is_a(value: object, package: str, name: str) -> bool:
    """`isinstance`, for a library that may not be installed and must not be imported."""
    return any(kind.__name__ == name and kind.__module__.split(".")[0] == package for kind in type(value).__mro__)
