"""Hooks the functions of other libraries, as the script imports them."""

from __future__ import annotations

import inspect
from contextlib import ExitStack
from functools import partial, wraps
from types import ModuleType
from typing import Any

from .. import ops
from ..imports import when_imported
from .wrappers import Intercept, checked


def install(intercept: Intercept, undo: ExitStack) -> None:
    for entry in ops.LIBRARY:
        when_imported(entry.module, partial(_hook, entry, intercept, undo), undo)


def _hook(entry: ops.LibraryFunction, intercept: Intercept, undo: ExitStack, module: ModuleType) -> None:
    holder, _, name = entry.path.rpartition(".")
    owner = vars(module).get(holder) if holder else module

    # Another release may not have it, or may import it from a module that is hooked as well.
    own = getattr(owner, "__dict__", {}).get(name)
    if own is None or getattr(owner if holder else own, "__module__", None) != module.__name__:
        return

    run = getattr(owner, name)
    wrapper = wraps(run)(checked(run, _by_name(entry.op, inspect.signature(run)), intercept))
    setattr(owner, name, staticmethod(wrapper) if isinstance(own, staticmethod) else wrapper)
    undo.callback(setattr, owner, name, own)


def _by_name(op: ops.Op, signature: inspect.Signature) -> ops.Op:
    def rule(*args: Any, **kwargs: Any) -> ops.Violation | None:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return op.rule(**bound.arguments)

    return ops.Op(op.name, rule)
