"""Compiled code bypasses the checks, so the script's runs eagerly. PyTorch's own compiles must go on.

`torch.cond` and its kin compile to find the tensors that a branch closes over, which otherwise get no gradient.
`flex_attention` does too, and unless it is fused it builds the whole matrix of scores.
"""

from __future__ import annotations

import sys
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any, Callable

import torch

from ..imports import when_imported
from ..patch import Function, patch
from ..swallowed import swallow

_NEED_COMPILING = ("torch._higher_order_ops", "torch.nn.attention")

_is_tracing = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", lambda: False)


def watch_compile(on_compile: Callable[[], None], undo: ExitStack) -> None:
    """Calls back when the script asks for something to be compiled that can also run eagerly."""

    def watched(run: Function) -> Function:
        def compile(*args: Any, **kwargs: Any) -> Any:
            if _is_tracing():
                return run(*args, **kwargs)

            function = args[0] if args else kwargs.get("model")
            if not _needs_compiling(function, sys._getframe(1)):
                on_compile()
                return run(*args, **kwargs)

            compiled = run(*args, **kwargs)
            if function is None or _has_stances():
                return compiled
            return torch._dynamo.config.patch(disable=False)(compiled)

        return compile

    patch(undo, torch, "compile", watched)


def run_eagerly(undo: ExitStack) -> None:
    """TORCHDYNAMO_DISABLE would also unwrap compiled modules, and so change the keys of their checkpoints."""
    when_imported("torch._dynamo", partial(_turn_off, undo), undo)


def can_run_eagerly() -> bool:
    """Not on a version whose stances leave no way to spare PyTorch's own compiles."""
    return not _has_stances() or hasattr(import_module("torch._dynamo").eval_frame, "_callback_from_stance")


def _has_stances() -> bool:
    return hasattr(getattr(torch, "compiler", None), "set_stance")


def _turn_off(undo: ExitStack, dynamo: ModuleType) -> None:
    if not _has_stances():
        # Here it is `watch_compile` that spares PyTorch's own.
        undo.callback(setattr, dynamo.config, "disable", getattr(dynamo.config, "disable", False))
        dynamo.config.disable = True
    elif can_run_eagerly():
        undo.enter_context(torch.compiler.set_stance("force_eager"))
        patch(undo, dynamo.eval_frame, "_callback_from_stance", _sparing_pytorchs_own)


def _sparing_pytorchs_own(run: Function) -> Function:
    """Wraps the function that dynamo asks, at each call of compiled code, whether to compile."""

    def choose(callback: Any) -> Any:
        try:
            spared = callback and _callback_if_spared(callback, sys._getframe(1))
        except Exception as error:
            swallow(error, "tell whose compile it is")
            spared = callback
        return spared or run(callback)

    return choose


def _callback_if_spared(callback: Any, call: FrameType) -> Any:
    """`call` is the frame of dynamo's wrapper around the compiled function."""
    names = call.f_locals
    function = names.get("fn")
    if not _needs_compiling(function, call.f_back) and not getattr(names.get("self"), "export", False):
        return None

    # Inside a compiled model that now runs eagerly, flex attention gets that model's compiler, which fuses it.
    if getattr(function, "__name__", None) == "_flex_attention_hop_wrapper":
        outer = call.f_back
        while outer is not None:
            if outer.f_code is call.f_code and outer.f_locals.get("callback"):
                return outer.f_locals["callback"]
            outer = outer.f_back

    return callback


def _needs_compiling(function: Any, caller: FrameType | None) -> bool:
    modules = (getattr(function, "__module__", None), caller and caller.f_globals.get("__name__"))
    return any(isinstance(module, str) and module.startswith(_NEED_COMPILING) for module in modules)
