"""The guard's life in one process of an `inbounds run`. It reports through files, never through a collective."""

from __future__ import annotations

import atexit
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack
from typing import Any

import torch

from . import evidence, guard, hooks, record
from .record import Fault, Folder
from .swallowed import swallow

MOST_WARNINGS = 50
# A chain of causes may be a circle.
LONGEST_CHAIN = 100
# A graph may be replayed thousands of times a second, so after the first few a count is written only now and then.
COUNTS_WRITTEN_AT_ONCE = 100
SECONDS_BETWEEN_COUNTS = 1.0


class Reporter(guard.Listener):
    """A fault whose error may yet be caught is pending: it counts only if it is still there when the run fails.

    If the run goes on, it is a warning.
    """

    def __init__(self, folder: Folder, undo: ExitStack) -> None:
        self._folder = folder
        self._undo = undo
        self._is_compiled = False
        self._tally = _Tally(folder)
        self._pending_in: int | None = None
        """The process that has a pending fault. A fork inherits this, but not the fault."""
        self._warnings = 0

    def stopped(self, fault: Fault) -> None:
        if not fault.repeat:
            self._folder.write("fault", fault, time.time())

    def raised(self, fault: Fault) -> None:
        if not fault.repeat:
            self._warn("caught", fault)

        # A worker's error matters only if it reaches the main process, which then reports it.
        if torch.utils.data.get_worker_info() is None:
            self._folder.write("pending", fault)
            self._pending_in = os.getpid()

    def went_on(self) -> None:
        if self._pending_in is not None and sys.exc_info()[1] is None:
            self._withdraw()

    def let_through(self, fault: Fault) -> None:
        self._warn("warning", fault)

    def unchecked(self, reason: str, checks: int) -> None:
        self._tally.add(reason, checks)

    def _warn(self, kind: str, fault: Fault) -> None:
        self._warnings += 1
        if self._warnings <= MOST_WARNINGS:
            self._folder.write(kind, fault, self._warnings)

    def compiling(self) -> None:
        if self._is_compiled:
            return

        self._is_compiled = True
        try:
            turn_off = not self._folder.is_marked("keep-compile") and hooks.can_run_eagerly()
            if turn_off:
                hooks.run_eagerly(self._undo)
        except Exception as error:
            swallow(error, "turn torch.compile off")
            turn_off = False
        if not turn_off:
            evidence.calls.stop()
        self._folder.mark("off.compiled" if turn_off else "on.compiled")

    def ending(self, error: BaseException) -> None:
        """Settles the pending fault by the error that ends the process."""
        chain = causes(error)
        for link in chain:
            fault = record.attached(link)
            if fault is not None:
                self._withdraw()
                self._folder.write("fault", fault)
                return

        # TorchScript replaces an error with one of its own.
        if not any("TorchScript" in str(link) for link in chain):
            self._withdraw()

    def _withdraw(self) -> None:
        """The script caught the error, so it was no fault."""
        process, self._pending_in = self._pending_in, None
        if process == os.getpid():
            self._folder.remove("pending")


class _Tally:
    """The checks that could not run in this process, by reason."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._reset()

        atexit.register(self._write)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._counts: Counter[str] = Counter()
        self._writes = 0
        self._written_at = 0.0

    def add(self, reason: str, checks: int) -> None:
        is_new = reason not in self._counts
        self._counts[reason] += checks

        is_due = time.monotonic() > self._written_at + SECONDS_BETWEEN_COUNTS
        if is_new or is_due or self._writes < COUNTS_WRITTEN_AT_ONCE:
            self._write()

    def _write(self) -> None:
        self._writes += 1
        self._written_at = time.monotonic()
        for reason, count in list(self._counts.items()):
            self._folder.count("unchecked", reason, count)


def causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and len(chain) < LONGEST_CHAIN:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _watch_the_ending(reporter: Reporter) -> None:
    previous = sys.excepthook

    def excepthook(kind: Any, ending: BaseException, traceback: Any) -> None:
        try:
            reporter.ending(ending)
        except Exception as error:
            swallow(error, "settle the pending fault")
        previous(kind, ending, traceback)

    sys.excepthook = excepthook


def start(path: str) -> None:
    folder = Folder(path)
    forever = ExitStack()
    reporter = Reporter(folder, forever)

    mechanism = guard.start(forever, reporter).mechanism
    # Holding the stack keeps the dispatcher's kernels registered.
    torch._inbounds_hooks = forever

    _watch_the_ending(reporter)
    hooks.watch_compile(reporter.compiling, forever)
    folder.mark(mechanism + ".guarded")
