"""The guard's life in one process of an `inbounds run`. It reports through files, never through a collective."""

from __future__ import annotations

import os
import sys
import time
from contextlib import ExitStack
from typing import Any

import torch

from . import guard, hooks, record
from .record import Fault, Folder
from .swallowed import swallow

MOST_WARNINGS = 50
# A chain of causes may be a circle.
LONGEST_CHAIN = 100


class Reporter(guard.Listener):
    """A fault whose error may yet be caught is pending: it counts only if it is still there when the run fails."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._pending_in: int | None = None
        """The process that has a pending fault. A fork inherits this, but not the fault."""
        self._warnings = 0

    def stopped(self, fault: Fault) -> None:
        if not fault.repeat:
            self._folder.write("fault", fault, time.time())

    def raised(self, fault: Fault) -> None:
        # A worker's error matters only if it reaches the main process, which then reports it.
        if torch.utils.data.get_worker_info() is None:
            self._folder.write("pending", fault)
            self._pending_in = os.getpid()

    def went_on(self) -> None:
        if self._pending_in is not None and sys.exc_info()[1] is None:
            self._withdraw()

    def let_through(self, fault: Fault) -> None:
        self._warnings += 1
        if self._warnings <= MOST_WARNINGS:
            self._folder.write("warning", fault, self._warnings)

    def compiling(self) -> None:
        self._folder.mark("torch.compiled")
        if self._folder.is_marked("keep-compile"):
            return

        try:
            hooks.run_eagerly()
        except Exception as error:
            swallow(error, "turn torch.compile off")

    def ending(self, error: BaseException) -> None:
        """Settles the pending fault by the error that ends the process."""
        chain = _chain(error)
        for link in chain:
            fault = record.attached(link)
            if fault is not None:
                self._withdraw()
                self._folder.write("pending", fault)
                return

        # TorchScript replaces an error with one of its own.
        if not any("TorchScript" in str(link) for link in chain):
            self._withdraw()

    def _withdraw(self) -> None:
        """The script caught the error, so it was no fault."""
        process, self._pending_in = self._pending_in, None
        if process == os.getpid():
            self._folder.remove("pending")


def _chain(error: BaseException | None) -> list[BaseException]:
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
    reporter = Reporter(folder)

    forever = ExitStack()
    mechanism = guard.start(forever, reporter).mechanism
    # Holding the stack keeps the dispatcher's kernels registered.
    torch._inbounds_hooks = forever

    _watch_the_ending(reporter)
    hooks.watch_compile(reporter.compiling, forever)
    folder.mark(mechanism + ".guarded")
