"""Records how a process ends: by itself, by an error, or because the rehearsal has had enough."""

from __future__ import annotations

import atexit
import multiprocessing
import multiprocessing.util
import os
import signal
import sys
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NoReturn

from .. import record
from ..patch import Function, patch
from ..reporter import causes
from ..swallowed import swallow
from .tags import unobserved

if TYPE_CHECKING:
    from .rehearsal import Rehearsal

_ERRORS_OF_METRICS = (AssertionError, IndexError, KeyError, RuntimeError, ValueError)


def install(rehearsal: Rehearsal, undo: ExitStack) -> None:
    def noting_error(run: Function) -> Function:
        def excepthook(kind: Any, error: BaseException, traceback: Any) -> None:
            _fail(rehearsal, error)
            run(kind, error, traceback)

        return excepthook

    def noting_exit(run: Function) -> Function:
        # Hydra and `torch.multiprocessing` catch the error, print it, and exit.
        def exit(code: Any = None) -> None:
            error = sys.exc_info()[1]
            if code and error is not None:
                _fail(rehearsal, error)
            run(code)

        return exit

    patch(undo, sys, "excepthook", noting_error)
    patch(undo, sys, "exit", noting_exit)
    atexit.register(_finish, rehearsal)


def watch_process(rehearsal: Rehearsal) -> None:
    """A child of `multiprocessing` ends without `atexit`."""
    multiprocessing.util.Finalize(None, _finish, (rehearsal,), exitpriority=0)


def stop(rehearsal: Rehearsal) -> NoReturn:
    """An exception could be caught, and the handlers that it met would only save what is to be thrown away."""
    rehearsal.ending = "enough"
    rehearsal.write()

    # PyTorch takes the death of a worker for an error.
    if hasattr(signal, "SIGCHLD") and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for child in multiprocessing.active_children():
        child.terminate()

    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(0)


def _fail(rehearsal: Rehearsal, error: BaseException) -> None:
    # `torchrun` only repeats that a rank has failed, and that rank has its own record.
    if type(error).__name__ == "ChildFailedError":
        return

    if _follows_short_evaluation(rehearsal, error):
        rehearsal.excused = type(error).__name__
        stop(rehearsal)

    try:
        with unobserved():
            attached = [fault for fault in map(record.attached, causes(error)) if fault is not None]
            rehearsal.faults.failed(attached[0] if attached else None)
            rehearsal.ending, rehearsal.error = "error", error
            rehearsal.write()

        # Other ranks would have to read in step.
        if isinstance(error, Exception) and not rehearsal.ranks.are_several:
            rehearsal.faults.search_the_rest()
            rehearsal.write()
    except Exception as failure:
        swallow(failure, "record the script's error")


def _follows_short_evaluation(rehearsal: Rehearsal, error: BaseException) -> bool:
    """Metrics may count on every sample. They have had them all before, and fail the first time that they do not."""
    if not rehearsal.recent or rehearsal.ending is not None or type(error) not in _ERRORS_OF_METRICS:
        return False

    latest = rehearsal.recent[-1].loader
    are_whole = all(loader.is_whole for loader in rehearsal.loaders.that_count())
    return latest.short_passes == 1 and not latest.is_training and are_whole


def _finish(rehearsal: Rehearsal) -> None:
    # A launcher imports torch and does nothing with it.
    has_acted = rehearsal.steps or rehearsal.checks.count or rehearsal.has_optimizer or rehearsal.loaders.that_count()
    if rehearsal.ending is None and has_acted:
        rehearsal.ending = "finished"
        rehearsal.write()
