"""Compiled code bypasses the checks, and a check would spoil a CUDA graph that is being captured."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any, Callable

import torch

from ..patch import Function, patch


def _has_stances() -> bool:
    return hasattr(getattr(torch, "compiler", None), "set_stance")


def run_eagerly() -> None:
    """TORCHDYNAMO_DISABLE would also unwrap compiled modules, and so change the keys of their checkpoints."""
    if _has_stances():
        torch.compiler.set_stance("force_eager")
    else:
        import_module("torch._dynamo").config.disable = True


def run_eagerly_until(undo: ExitStack) -> None:
    if _has_stances():
        undo.enter_context(torch.compiler.set_stance("force_eager"))


def watch_compile(on_compile: Callable[[], None], undo: ExitStack) -> None:
    def watched(run: Function) -> Function:
        def compile(*args: Any, **kwargs: Any) -> Any:
            on_compile()
            return run(*args, **kwargs)

        return compile

    patch(undo, torch, "compile", watched)


def watch_graph_capture(set_capturing: Callable[[bool], None], undo: ExitStack) -> None:
    """For versions that can capture a CUDA graph, and cannot say when they are doing so."""
    if hasattr(torch.cuda, "is_current_stream_capturing") or not hasattr(torch.cuda, "CUDAGraph"):
        return

    def watched(run: Function, *, capturing_after: bool) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            # If the call fails, no capture is under way.
            set_capturing(False)
            result = run(*args, **kwargs)
            set_capturing(capturing_after)
            return result

        return call

    patch(undo, torch.cuda.CUDAGraph, "capture_begin", partial(watched, capturing_after=True))
    patch(undo, torch.cuda.CUDAGraph, "capture_end", partial(watched, capturing_after=False))
