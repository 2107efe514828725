"""Gets between the script and PyTorch, and out again. What to do there is for the caller to say."""

from __future__ import annotations

from contextlib import ExitStack

from .. import ops
from . import dispatcher, legacy, libraries, uncompiled
from .compiling import can_run_eagerly, run_eagerly, watch_compile
from .graphs import watch_graphs
from .workers import carry_faults_out_of_workers
from .wrappers import Intercept, wrap

__all__ = [
    "can_run_eagerly",
    "carry_faults_out_of_workers",
    "install",
    "run_eagerly",
    "watch_compile",
    "watch_graphs",
]


def install(intercept: Intercept, undo: ExitStack) -> str:
    """Put `intercept` in front of every risky op, and name the mechanism."""
    has_kernels = dispatcher.install(intercept, undo)

    for entry in ops.COMPOSITE:
        wrap(entry.owner, entry.name, entry.op, intercept, undo)
    libraries.install(intercept, undo)
    uncompiled.tell_dynamo(undo)

    if has_kernels:
        return "dispatcher"
    legacy.install(intercept, undo)
    return "wrappers"
