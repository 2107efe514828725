"""Decides what a fault means: stop the op, leave the error to PyTorch, or warn."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from . import errors, hooks, record
from .ops import Op
from .patch import Function
from .record import Fault
from .session import Session
from .swallowed import swallow


class Listener:
    """Hears of what the guard decides. This one serves a `guard` block, which speaks by exceptions and warnings."""

    def stopped(self, fault: Fault) -> None:
        """The guard is raising in the op's place."""

    def raised(self, fault: Fault) -> None:
        """An error is on its way, and the script may yet catch it."""

    def went_on(self) -> None:
        """Another op is being checked."""

    def let_through(self, fault: Fault) -> None:
        warnings.warn("inbounds: " + errors.describe(fault), RuntimeWarning, stacklevel=2)


class Guard:
    def __init__(self, undo: ExitStack, listener: Listener) -> None:
        self.listener = listener
        self.session = Session()

        # An installed inbounds of another release may set these two on the guard of a run, so their names are fixed.
        self.raising = 0
        """How many `guard` blocks are open."""
        self.error_type = errors.OutOfBoundsError

        self.mechanism = hooks.install(self._intercept, undo)
        hooks.watch_graph_capture(self._set_busy, undo)

        # These lean on private parts of PyTorch. Without them, faults are still found, but not their samples.
        try:
            self.session.tracker.install(undo)
            hooks.carry_faults_out_of_workers(self._came_from_worker, undo)
        except Exception as error:
            swallow(error, "hook the DataLoader")

    def _intercept(self, op: Op, run: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        thread = self.session.thread
        if thread.busy:
            return run(*args, **kwargs)

        # It stays set while the op runs, so that only the outermost op is reported.
        thread.busy = True
        try:
            self.listener.went_on()
            fault = self.session.check(op, args, kwargs, always_search=self.raising > 0)
            if fault is None:
                return run(*args, **kwargs)
            return self._respond(fault, lambda: run(*args, **kwargs))
        finally:
            thread.busy = False

    def _respond(self, fault: Fault, run: Function) -> Any:
        # An assert would ruin the device. On the CPU, a script may count on catching PyTorch's own error.
        if not fault.lenient and (self.raising or not fault.on_cpu):
            raise self._stop(fault)

        try:
            result = run()
        except (IndexError, RuntimeError) as error:
            if self.raising:
                raise self._stop(fault) from None
            record.attach(error, fault)
            self.listener.raised(fault)
            raise

        if not fault.repeat:
            self.listener.let_through(fault)
        return result

    def _stop(self, fault: Fault) -> errors.OutOfBoundsError:
        error = self.error_type(errors.describe(fault))
        errors.fill(error, fault)
        record.attach(error, fault)

        # Inside a `guard` block the error is there to be caught.
        if self.raising:
            self.listener.raised(fault)
        else:
            self.listener.stopped(fault)
        return error

    def _came_from_worker(self, error: Exception, fault: Fault) -> None:
        record.attach(error, fault)
        self.listener.raised(fault)
        if isinstance(error, self.error_type):
            errors.fill(error, fault)

    def _set_busy(self, busy: bool) -> None:
        self.session.thread.busy = busy


def current() -> Guard | None:
    # Kept on torch itself, because `inbounds run` and an installed inbounds are two copies of this package.
    guard: Guard | None = vars(torch).get("_inbounds_session")
    return guard


def start(undo: ExitStack, listener: Listener) -> Guard:
    guard = torch._inbounds_session = Guard(undo, listener)
    undo.callback(delattr, torch, "_inbounds_session")
    return guard


_shared = ExitStack()
_lock = threading.Lock()


@contextmanager
def raising() -> Iterator[None]:
    """Blocks may nest or overlap. They share one guard, which lasts until the last one ends."""
    with _lock:
        guard = current()
        if guard is None:
            guard = start(_shared, Listener())
            hooks.run_eagerly_until(_shared)
        guard.raising += 1
        guard.error_type = errors.OutOfBoundsError

    try:
        yield
    finally:
        with _lock:
            guard.raising -= 1
            if not guard.raising:
                _shared.close()
