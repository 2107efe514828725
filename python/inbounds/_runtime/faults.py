"""Describes a violation: the line, the module and the sample."""

from __future__ import annotations

import linecache
import os
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

import torch

from .attribution import attribute
from .batches import Batch
from .preconditions import Violation

_MACHINERY = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep, "<frozen", "<eval_with_key")
_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"]


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def _is_users(path: str) -> bool:
    return "-packages" + os.sep not in path and not path.startswith(_STANDARD_LIBRARY)


def _place(frame: FrameType) -> dict[str, Any]:
    path = frame.f_code.co_filename
    source = linecache.getline(path, frame.f_lineno, frame.f_globals).strip()
    return {"path": os.path.abspath(path) if os.path.exists(path) else path, "line": frame.f_lineno, "source": source}


def site() -> dict[str, Any]:
    """The innermost line of the user's own, and the lines of libraries between it and the op."""
    outside = [frame for frame in _frames() if not frame.f_code.co_filename.startswith(_MACHINERY)]
    own = next((at for at, frame in enumerate(outside) if _is_users(frame.f_code.co_filename)), 0)
    place = _place(outside[own]) if outside else {"path": None, "line": None, "source": None}
    return {**place, "through": [_place(frame) for frame in outside[: min(own, 3)]]}


def _module_name(table: torch.Tensor | None) -> str | None:
    """The table's or the running module's name within the outermost module that holds it, else its variable."""
    frames = [frame for frame in _frames() if not frame.f_code.co_filename.startswith(_MACHINERY[1])]
    running = [frame.f_locals.get("self") for frame in frames if frame.f_code.co_varnames[:1] == ("self",)]
    modules = [module for module in running if isinstance(module, torch.nn.Module)]
    for root in reversed(modules):
        tables = (name for name, tensor in [*root.named_parameters(), *root.named_buffers()] if tensor is table)
        inner = (name for name, module in root.named_modules() if module is modules[0] and name)
        name = next(tables, None) or next(inner, None)
        if name and name != "weight":
            return str(name[: -len(".weight")] if name.endswith(".weight") else name)
    wanted = modules[0] if modules else table
    callers = [frame for frame in frames if not frame.f_code.co_filename.startswith(_MACHINERY)][:2]
    variables = [
        item for frame in callers for scope in (frame.f_locals, frame.f_globals) for item in list(scope.items())
    ]
    name = next((name for name, value in variables if value is wanted and name != "self" and wanted is not None), None)
    return name or (type(modules[0]).__name__ if modules else None)


def _rank() -> int | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_rank())
    rank = os.environ.get("RANK", "")
    return int(rank) if rank.isdigit() else None


def record(op: str, violation: Violation, batches: Sequence[Batch]) -> dict[str, Any]:
    fault: dict[str, Any] = {
        "op": op,
        "message": violation.message,
        "value": violation.value,
        "bound": violation.bound,
        "time": time.time(),
    }
    fault.update(site(), module=None, sample=None, step=None, batch=[], rank=None)
    # The value and the line are worth reporting even if the rest cannot be worked out.
    with suppress(Exception):
        fault.update(rank=_rank(), module=_module_name(violation.table))
    with suppress(Exception):
        fault.update(attribute(violation, batches))
    return fault
