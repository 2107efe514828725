"""Reads from the stack which line and which module called an op."""

from __future__ import annotations

import linecache
import os
import sys
import sysconfig
from types import FrameType

import torch
from torch import Tensor
from torch.nn import Module

from .record import Line

MOST_LIBRARY_LINES = 3
FRAMES_SEARCHED_FOR_A_VARIABLE = 2

_RUNTIME = os.path.dirname(__file__) + os.sep
_MACHINERY = (_RUNTIME, os.path.dirname(torch.__file__) + os.sep, "<frozen", "<eval_with_key")
_AUTOGRAD = os.path.dirname(torch.autograd.__file__) + os.sep
_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"]


def _frames(skipped: str | tuple[str, ...]) -> list[FrameType]:
    """The stack, innermost first, without the files whose paths start with `skipped`."""
    stack = _outwards(sys._getframe())
    return [frame for frame in stack if not frame.f_code.co_filename.startswith(skipped)]


def _outwards(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames


def _callers_of_backward() -> list[FrameType]:
    """Autograd runs a device's backward pass in a thread of its own, while the thread that called it waits."""
    is_in_backward = getattr(torch._C, "_current_graph_task_id", lambda: 0)() != -1
    waiting = [frame for frame in sys._current_frames().values() if frame.f_code.co_filename.startswith(_AUTOGRAD)]
    if not is_in_backward or not waiting:
        return []

    callers = [
        [frame for frame in _outwards(innermost) if not frame.f_code.co_filename.startswith(_MACHINERY)]
        for innermost in waiting
    ]
    # Nothing says which of several threads this pass belongs to, so they must agree.
    lines = {(frames[0].f_code, frames[0].f_lineno) for frames in callers if frames}
    return max(callers, key=len) if len(lines) == 1 else []


def _is_users(frame: FrameType) -> bool:
    path = frame.f_code.co_filename
    return "-packages" + os.sep not in path and not path.startswith(_STANDARD_LIBRARY)


def _line(frame: FrameType) -> Line:
    path = frame.f_code.co_filename
    source = linecache.getline(path, frame.f_lineno, frame.f_globals).strip()
    return Line(os.path.abspath(path) if os.path.exists(path) else path, frame.f_lineno, source)


def lines() -> list[Line]:
    """The lines of libraries that led to the op, innermost first, and last the user's own line."""
    frames = _frames(_MACHINERY)
    if not any(map(_is_users, frames)):
        frames += _callers_of_backward()
    if not frames:
        return [Line()]

    for depth, frame in enumerate(frames):
        if _is_users(frame):
            libraries = frames[: min(depth, MOST_LIBRARY_LINES)]
            return [*map(_line, libraries), _line(frame)]

    # No code of the user's is running, as when a library's own command trains.
    return [_line(frames[0])]


def module_name(table: Tensor | None) -> str | None:
    """The table's or the running module's name within the outermost module that holds it, else its variable."""
    running = _running_modules()
    if not running:
        return None if table is None else _variable_holding(table)

    innermost = running[0]
    for root in reversed(running):
        name = _tensor_name(root, table) or _submodule_name(root, innermost)
        if name and name != "weight":
            return name[: -len(".weight")] if name.endswith(".weight") else name

    return _variable_holding(innermost) or type(innermost).__name__


def _running_modules() -> list[Module]:
    modules = []
    for frame in _frames(_RUNTIME):
        if frame.f_code.co_varnames[:1] == ("self",) and isinstance(frame.f_locals.get("self"), Module):
            modules.append(frame.f_locals["self"])
    return modules


def _tensor_name(root: Module, wanted: Tensor | None) -> str | None:
    for name, tensor in [*root.named_parameters(), *root.named_buffers()]:
        if tensor is wanted:
            return str(name)
    return None


def _submodule_name(root: Module, wanted: Module) -> str | None:
    for name, module in root.named_modules():
        if module is wanted and name:
            return str(name)
    return None


def _variable_holding(wanted: object) -> str | None:
    for frame in _frames(_MACHINERY)[:FRAMES_SEARCHED_FOR_A_VARIABLE]:
        for name, value in [*frame.f_locals.items(), *frame.f_globals.items()]:
            if value is wanted and name != "self":
                return name
    return None
