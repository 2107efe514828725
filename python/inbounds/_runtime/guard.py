"""Decides what a fault means: stop the op, leave the error to PyTorch, or warn."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import errors, evidence, hooks, record
from .ops import Op
from .patch import Function
from .record import Fault
from .session import GRAPH_REPLAY, Session
from .swallowed import swallow

# After this many, only the first fault at each line is printed.
MOST_ANNOUNCED = 20
FIRST_CALLS_READ = 64
# A prime, so that every layer has its turn.
CALLS_BETWEEN_READS = 101


class Listener:
    """Hears of what the guard decides. This one serves a `guard` block, which speaks by exceptions and warnings."""

    def __init__(self) -> None:
        self._reasons: set[str] = set()

    def stopped(self, fault: Fault) -> None:
        """The guard is raising in the op's place."""

    def raised(self, fault: Fault) -> None:
        """An error is on its way, and the script may yet catch it."""

    def went_on(self) -> None:
        """Another op is being checked."""

    def let_through(self, fault: Fault) -> None:
        warnings.warn("inbounds: " + errors.describe(fault), RuntimeWarning, stacklevel=2)

    def unchecked(self, reason: str, checks: int) -> None:
        if reason not in self._reasons:
            self._reasons.add(reason)
            warnings.warn(f"inbounds: a check could not run ({reason.replace('_', ' ')})", RuntimeWarning, stacklevel=2)


class Guard:
    def __init__(self, undo: ExitStack, listener: Listener) -> None:
        self.listener = listener
        self.session = Session(listener.unchecked)
        self._announced = 0

        # An installed inbounds of another release may set these two on the guard of a run, so their names are fixed.
        self.raising = 0
        """How many `guard` blocks are open."""
        self.error_type = errors.OutOfBoundsError

        self._calls: dict[str, int] = {}

        self.mechanism = hooks.install(self._intercept, undo)
        hooks.watch_graphs(self.session, lambda checks: listener.unchecked(GRAPH_REPLAY, checks), undo)

        # These lean on private parts of PyTorch. Without them, faults are still found, but not their samples.
        try:
            evidence.watch(undo)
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
            if op.raises_on_cpu and self._may_run_first(op, args, kwargs):
                return self._run_first(op, run, args, kwargs)

            fault = self.session.check(op, args, kwargs, always_search=self.raising > 0)
            if fault is None:
                return run(*args, **kwargs)
            return self._respond(fault, partial(run, *args, **kwargs))
        finally:
            thread.busy = False

    def _may_run_first(self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        # A block promises that a faulty op writes nothing.
        if self.raising and (op.name.endswith("_") or "out" in kwargs or "output" in kwargs):
            return False

        # A few calls are read all the same, for the range of values that a later fault is held against.
        self._calls[op.name] = calls = self._calls.get(op.name, 0) + 1
        if calls <= FIRST_CALLS_READ or not calls % CALLS_BETWEEN_READS:
            return False
        return all(argument.is_cpu for argument in args if isinstance(argument, Tensor))

    def _run_first(self, op: Op, run: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The CPU's kernel makes the check, so a healthy call pays for none of ours."""
        try:
            return run(*args, **kwargs)
        except (IndexError, RuntimeError) as error:
            fault = self.session.check(op, args, kwargs, always_search=self.raising > 0)
            if fault is not None:
                self._blame(error, fault)
            raise

    def _respond(self, fault: Fault, run: Function) -> Any:
        # An assert would ruin the device. On the CPU, a script may count on catching PyTorch's own error.
        if not fault.lenient and (self.raising or not fault.on_cpu):
            raise self._stop(fault)

        try:
            result = run()
        except (IndexError, RuntimeError) as error:
            self._blame(error, fault)
            raise

        if not fault.repeat:
            self.listener.let_through(fault)
        return result

    def _blame(self, error: Exception, fault: Fault) -> None:
        """PyTorch has raised for this fault. In a block, our error takes the place of its own."""
        if self.raising:
            raise self._stop(fault) from None

        record.attach(error, fault)
        self.listener.raised(fault)

    def _stop(self, fault: Fault) -> errors.OutOfBoundsError:
        error = self.error_type(errors.describe(fault))
        errors.fill(error, fault)
        record.attach(error, fault)

        # Inside a `guard` block the error is there to be caught.
        if self.raising:
            self.listener.raised(fault)
        else:
            self.listener.stopped(fault)

        if not fault.on_cpu:
            self._announce(fault, str(error))
        return error

    def _announce(self, fault: Fault, words: str) -> None:
        """An assert prints at once. Our error may be caught as if memory had run out, and other ranks then hang."""
        self._announced += 1
        if fault.repeat and self._announced > MOST_ANNOUNCED:
            return

        text = "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in words)
        try:
            sys.stderr.write(f"inbounds: stopped: {text}\n")
            sys.stderr.flush()
        except Exception as error:
            swallow(error, "print a fault")

    def _came_from_worker(self, error: Exception, fault: Fault) -> None:
        record.attach(error, fault)
        self.listener.raised(fault)
        if isinstance(error, self.error_type):
            errors.fill(error, fault)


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
            hooks.watch_compile(lambda: None, _shared)
            hooks.run_eagerly(_shared)
        guard.raising += 1
        guard.error_type = errors.OutOfBoundsError

    try:
        yield
    finally:
        with _lock:
            guard.raising -= 1
            if not guard.raising:
                _shared.close()
