"""Replaces functions for the life of the process, now or when their module is imported."""

from __future__ import annotations

import functools
from contextlib import ExitStack
from typing import Any, Callable

from ..imports import Callback, when_imported

Function = Callable[..., Any]


def replace(owner: Any, name: str, by: Function) -> None:
    """`by` takes the original function first. Nothing happens if this version of the owner lacks the name."""
    if "." in name:
        holder, name = name.split(".")
        owner = getattr(owner, holder, None)

    original = getattr(owner, name, None)
    if original is None:
        return

    def method(*args: Any, **kwargs: Any) -> Any:
        return by(original, *args, **kwargs)

    # Like a built-in function, it must not become a method when a class holds it, as `pathlib`'s once did.
    replacement = method if isinstance(owner, type) else _Unbound(by, original)
    setattr(owner, name, functools.update_wrapper(replacement, original, updated=()))


class _Unbound(functools.partial):  # type: ignore[type-arg]
    def __get__(self, instance: object, owner: type | None = None) -> _Unbound:
        return self


def on_import(name: str, action: Callback) -> None:
    when_imported(name, action, ExitStack())
