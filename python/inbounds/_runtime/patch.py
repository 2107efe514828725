"""Replaces a function for as long as the guard is on."""

from __future__ import annotations

import functools
from contextlib import ExitStack
from typing import Any, Callable

Function = Callable[..., Any]


def patch(undo: ExitStack, owner: Any, name: str, wrap: Callable[[Function], Function]) -> None:
    """Replace an attribute, if this version of torch has it, until `undo` closes."""
    original = getattr(owner, name, None)
    if original is None:
        return

    inherited = name not in vars(owner)
    own = vars(owner).get(name)
    setattr(owner, name, functools.wraps(original)(wrap(original)))

    if inherited:
        undo.callback(delattr, owner, name)
    else:
        undo.callback(setattr, owner, name, own)
