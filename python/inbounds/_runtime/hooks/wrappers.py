"""Hooks an op at its Python entry point."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Callable, Dict, Tuple

import torch
from torch import Tensor

from ..ops import Op, Violation
from ..patch import Function, patch
from ..swallowed import swallow
from .uncompiled import never_compiled

# Called in an op's place, with a function that runs the op, and its arguments.
Intercept = Callable[[Op, Function, Tuple[Any, ...], Dict[str, Any]], Any]

_PLAIN_DISPATCH = getattr(Tensor, "__torch_dispatch__", None)
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)
_is_transformed = getattr(getattr(torch._C, "_functorch", None), "is_functorch_wrapped_tensor", lambda tensor: False)


def wrap(owner: Any, name: str, op: Op, intercept: Intercept, undo: ExitStack) -> None:
    if not hasattr(owner, name):
        return

    patch(undo, owner, name, lambda run: checked(run, _accepting_input(op), intercept))
    if owner is not Tensor:
        _pass_for_builtin(owner, name)


def checked(run: Function, op: Op, intercept: Intercept) -> Function:
    @never_compiled
    def call(*args: Any, **kwargs: Any) -> Any:
        # A check would become part of the graph, or has nothing to read. The kernels below still check the op's parts.
        if _is_compiling() or torch._C._get_tracing_state() or any(map(_stands_in, (*args, *kwargs.values()))):
            return run(*args, **kwargs)
        return intercept(op, run, args, kwargs)

    return call


def _stands_in(argument: Any) -> bool:
    """Whether it is a proxy, or a tensor that is fake, distributed, batched by `vmap` or the like."""
    if not isinstance(argument, Tensor):
        return type(argument).__name__.endswith("Proxy")
    return getattr(type(argument), "__torch_dispatch__", None) is not _PLAIN_DISPATCH or _is_transformed(argument)


def _accepting_input(op: Op) -> Op:
    """Python calls the first argument `input`, where ATen and the rules call it `self`."""

    def rule(*args: Any, **kwargs: Any) -> Violation | None:
        if "input" in kwargs:
            args = (kwargs.pop("input"), *args)
        return op.rule(*args, **kwargs)

    return Op(op.name, rule)


def _pass_for_builtin(module: Any, name: str) -> None:
    wrapper = getattr(module, name)

    # Pickle finds a function by these two names.
    wrapper.__module__ = module.__name__
    wrapper.__qualname__ = name

    # TorchScript knows built-in functions by identity, and cannot compile a wrapper.
    try:
        torch.jit._builtins._register_builtin(wrapper, "aten::" + name)
    except AttributeError as error:
        swallow(error, "tell TorchScript of a wrapper")
