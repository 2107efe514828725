"""Where `torch.compile` is left on, dynamo compiles any Python that an eager op calls. The guard is kept out."""

from __future__ import annotations

from contextlib import ExitStack
from types import CodeType, ModuleType

from ..imports import when_imported
from ..patch import Function

_entries: set[CodeType] = set()


def never_compiled(function: Function) -> Function:
    """For a function by which PyTorch enters the guard."""
    _entries.add(function.__code__)
    return function


def tell_dynamo(undo: ExitStack) -> None:
    when_imported("torch._dynamo", _skip_entries, undo)


def _skip_entries(dynamo: ModuleType) -> None:
    frames = dynamo.eval_frame
    for code in _entries:
        if hasattr(frames, "FrameExecStrategy"):
            # The second action is for all that the frame calls.
            frames.set_code_exec_strategy(
                code, frames.FrameExecStrategy(frames.FrameAction.SKIP, frames.FrameAction.SKIP)
            )
        elif hasattr(frames, "skip_code"):
            frames.skip_code(code)
