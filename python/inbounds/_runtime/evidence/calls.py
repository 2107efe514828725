"""Keeps the inputs of the latest calls to whole models, so that a NaN can be traced to where it began."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from ..patch import Function, patch
from ..swallowed import swallow

# The ops that a NaN stops. A script that has used none of them after this many calls has nothing kept until it does.
STOPPED_BY_NAN = ("aten::binary_cross_entropy", "aten::multinomial", "aten::bernoulli", "aten::poisson")
CALLS_ON_TRIAL = 32

MOST_MODELS = 4
# A larger input, or one with a graph behind it, is kept only for as long as the script keeps it.
LARGEST_KEPT = 1 << 24
MOST_PARTS = 64
DEEPEST = 3

_is_being_compiled = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", lambda: False)

_PLAIN = (int, float, bool, str, type(None))


class Gone(Exception):
    """An input is no longer there."""


@dataclass
class Call:
    model: weakref.ref[Module]
    args: Any
    kwargs: Any
    autocast: dict[str, torch.dtype]

    def inputs(self) -> tuple[Any, Any]:
        return _restored(self.args), _restored(self.kwargs)


class _Thread(threading.local):
    is_inside = False

    def __init__(self) -> None:
        self.latest: dict[int, Call] = {}


thread = _Thread()
_watching = ExitStack()
_calls_left = 0.0


def watch(undo: ExitStack) -> None:
    global _calls_left
    _calls_left = CALLS_ON_TRIAL

    patch(_watching, Module, "__call__", _noting)
    undo.callback(stop)


def note_op(name: str) -> None:
    global _calls_left
    if name in STOPPED_BY_NAN:
        _calls_left = math.inf


def stop() -> None:
    """The compiler would trace the wrapper, and break its graph there."""
    _watching.close()
    thread.latest.clear()


def _noting(run: Function) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        # PyTorch compiles the branches of `torch.cond`, and allows them no side effect.
        if _is_being_compiled() or _calls_left <= 0 or thread.is_inside:
            return run(*args, **kwargs)

        _keep(args[0], args[1:], kwargs)
        thread.is_inside = True
        try:
            return run(*args, **kwargs)
        finally:
            thread.is_inside = False

    return call


def _keep(model: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    global _calls_left
    _calls_left -= 1
    if _calls_left <= 0:
        thread.latest.clear()
        return

    try:
        # A loss has no weights, and nothing begins there.
        if not model._modules and not model._parameters:
            return

        latest = thread.latest
        latest.pop(id(model), None)
        latest[id(model)] = Call(
            weakref.ref(model), _kept(args, DEEPEST), kwargs and _kept(kwargs, DEEPEST), _autocast()
        )
        if len(latest) > MOST_MODELS:
            del latest[next(iter(latest))]
    except Exception as error:
        swallow(error, "keep a model's inputs")


def _autocast() -> dict[str, torch.dtype]:
    dtypes = {}
    if torch.is_autocast_enabled():
        dtypes["cuda"] = _autocast_dtype("cuda")
    if _is_autocast_on_cpu():
        dtypes["cpu"] = _autocast_dtype("cpu")
    return dtypes


if hasattr(torch, "get_autocast_dtype"):
    _autocast_dtype = torch.get_autocast_dtype

    def _is_autocast_on_cpu() -> bool:
        return bool(torch.is_autocast_enabled("cpu"))
else:
    _is_autocast_on_cpu = torch.is_autocast_cpu_enabled

    def _autocast_dtype(device: str) -> torch.dtype:
        return torch.get_autocast_gpu_dtype() if device == "cuda" else torch.get_autocast_cpu_dtype()


def _nothing() -> None:
    """Stands for an input that is not kept, such as a cache, which is large and which a second call would change."""


def _kept(value: Any, depth: int) -> Any:
    """The same structure, in which what may be gone later is a function that gives it."""
    if isinstance(value, Tensor):
        return value if not value.requires_grad and value.numel() <= LARGEST_KEPT else weakref.ref(value)
    if isinstance(value, _PLAIN):
        return value

    if type(value) in (list, tuple) and depth and len(value) <= MOST_PARTS:
        return type(value)([_kept(item, depth - 1) for item in value])
    if isinstance(value, Mapping) and depth and len(value) <= MOST_PARTS:
        return {key: _kept(item, depth - 1) for key, item in value.items()}
    return _nothing


def _restored(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)(map(_restored, value))
    if isinstance(value, dict):
        return {key: _restored(item) for key, item in value.items()}
    if not callable(value):
        return value

    found = value()
    if found is None:
        raise Gone
    return found
