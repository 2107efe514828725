"""A check would spoil a CUDA graph that is being captured, and a replay runs no Python at all."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Callable
from weakref import WeakKeyDictionary

import torch

from ..ops import known
from ..patch import Function, patch


def watch_graphs(session: Any, on_replay: Callable[[int], None], undo: ExitStack) -> None:
    """`on_replay` is told how many checks a replay goes without."""
    graph_type = getattr(torch.cuda, "CUDAGraph", None)
    can_tell = hasattr(torch.cuda, "is_current_stream_capturing")
    captured_before: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
    checks_in: WeakKeyDictionary[Any, int] = WeakKeyDictionary()

    def beginning(run: Function) -> Function:
        def begin(graph: Any, *args: Any, **kwargs: Any) -> Any:
            result = run(graph, *args, **kwargs)
            captured_before[graph] = session.captured
            session.is_capturing = not can_tell
            return result

        return begin

    def ending(run: Function) -> Function:
        def end(graph: Any, *args: Any, **kwargs: Any) -> Any:
            session.is_capturing = False
            if graph in captured_before:
                checks_in[graph] = session.captured - captured_before.pop(graph)
            return run(graph, *args, **kwargs)

        return end

    def replaying(run: Function) -> Function:
        def replay(graph: Any, *args: Any, **kwargs: Any) -> Any:
            known.forget_all()

            # Nothing is known of a graph that is older than the guard.
            checks = checks_in.get(graph, 1)
            if checks:
                on_replay(checks)
            return run(graph, *args, **kwargs)

        return replay

    patch(undo, graph_type, "capture_begin", beginning)
    patch(undo, graph_type, "capture_end", ending)
    patch(undo, graph_type, "replay", replaying)
