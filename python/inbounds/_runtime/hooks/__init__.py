"""Gets between the script and PyTorch, and out again. What to do there is for the caller to say."""

from __future__ import annotations

from contextlib import ExitStack

from .. import ops
from . import dispatcher, legacy
from .graphs import run_eagerly, run_eagerly_until, watch_compile, watch_graph_capture
from .workers import carry_faults_out_of_workers
from .wrappers import Intercept, wrap

__all__ = [
    "carry_faults_out_of_workers",
    "install",
    "run_eagerly",
    "run_eagerly_until",
    "watch_compile",
    "watch_graph_capture",
]


def install(intercept: Intercept, undo: ExitStack) -> str:
    """Put `intercept` in front of every risky op, and name the mechanism."""
    has_kernels = dispatcher.install(intercept, undo)

    for entry in ops.COMPOSITE:
        wrap(entry.owner, entry.name, entry.op, intercept, undo)

    if has_kernels:
        return "dispatcher"
    legacy.install(intercept, undo)
    return "wrappers"
