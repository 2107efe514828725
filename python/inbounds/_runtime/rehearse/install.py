"""Puts a rehearsal between the script and PyTorch, for the life of the process."""

from __future__ import annotations

import threading
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import torch

from .. import evidence, hooks, ops, record
from ..patch import Function, patch
from ..record import Folder
from ..samples import lookups
from . import ending
from .maths import training
from .maths.mode import SkippingMaths
from .rehearsal import Rehearsal
from .standins import cuda, frameworks
from .standins.devices import OnTheCpu
from .tags import unobserved

_FUNCTIONS = {entry.op.name for entry in ops.COMPOSITE} | {entry.op.name for entry in ops.LIBRARY}


def install(folder: Folder) -> None:
    rehearsal = Rehearsal(folder)
    # Holding the stack keeps the dispatcher's kernels registered.
    forever = torch._inbounds_hooks = ExitStack()

    hooks.install(partial(_intercept, rehearsal), forever)
    hooks.carry_faults_out_of_workers(record.attach, forever)
    hooks.run_eagerly(forever)
    evidence.watch(forever)

    # The tracker comes second, so that it keeps only the batches that the script gets.
    rehearsal.loaders.install(forever)
    rehearsal.session.tracker.install(forever)
    rehearsal.faults.mapped_files.install(forever)

    cuda.install(forever)
    rehearsal.ranks.install(forever)
    training.install(rehearsal, forever)
    frameworks.install(rehearsal, forever)
    ending.install(rehearsal, forever)

    patch(forever, threading.Thread, "_bootstrap_inner", partial(_in_modes, rehearsal))
    forever.enter_context(OnTheCpu(rehearsal))
    forever.enter_context(SkippingMaths(rehearsal))


def _in_modes(rehearsal: Rehearsal, run: Function) -> Function:
    """Each thread has modes of its own."""

    def run_thread(thread: threading.Thread) -> None:
        if thread.name == "QueueFeederThread":
            return run(thread)  # type: ignore[no-any-return]

        # The search for where a NaN began calls the model again, and needs its real values.
        is_replay = getattr(getattr(thread, "_target", None), "__module__", None) == evidence.replay.__name__
        with OnTheCpu(rehearsal), nullcontext() if is_replay else SkippingMaths(rehearsal):
            run(thread)

    return run_thread


def _intercept(rehearsal: Rehearsal, op: ops.Op, run: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """For the ops that the dispatch mode does not see: those of a dataset, and functions that are no op of ATen's."""
    if lookups.is_fetching():
        return _run_in_dataset(rehearsal, op, run, args, kwargs)

    if op.name in _FUNCTIONS:
        with unobserved():
            args = rehearsal.checks.screen(op, args, kwargs)
    return run(*args, **kwargs)


def _run_in_dataset(
    rehearsal: Rehearsal, op: ops.Op, run: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    try:
        return run(*args, **kwargs)
    except (IndexError, RuntimeError) as error:
        fault = None if rehearsal.session.thread.busy else rehearsal.session.check(op, args, kwargs)
        if fault is not None:
            record.attach(error, fault)
        raise
