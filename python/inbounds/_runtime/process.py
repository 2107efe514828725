"""The guard's life in one process of an `inbounds run`. It reports through files, never through a collective."""

from __future__ import annotations

import json
import math
import os
import socket
import sys
import time
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

import torch

from . import hooks, session

MOST_WARNINGS = 50


class Reporter(session.Listener):
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._pending: str | None = None
        self._warnings = 0

    def write(self, kind: str, record: dict[str, Any], label: object = "") -> str:
        path = os.path.join(self._folder, f"{socket.gethostname()}-{os.getpid()}-{label}.{kind}")
        value = record.get("value")
        if isinstance(value, float) and not math.isfinite(value):
            record = {**record, "value": None}
        with suppress(Exception):
            with open(path + ".part", "wb") as file:
                file.write(json.dumps(record, ensure_ascii=False).encode("utf-8", "replace"))
            os.replace(path + ".part", path)
        return path

    def stopped(self, fault: dict[str, Any]) -> None:
        if not fault["repeat"]:
            self.write("fault", fault, time.time())

    def raised(self, fault: dict[str, Any]) -> None:
        # A worker's error matters only if it reaches the main process, which then reports it.
        if torch.utils.data.get_worker_info() is None:
            self._pending = self.write("pending", fault)

    def went_on(self) -> None:
        if self._pending is not None and sys.exc_info()[1] is None:
            self.withdraw()

    def withdraw(self) -> None:
        """The script caught PyTorch's error, so it was no fault."""
        path, self._pending = self._pending, None
        if path is not None and f"-{os.getpid()}-" in os.path.basename(path):
            with suppress(OSError):
                os.remove(path)

    def let_through(self, fault: dict[str, Any]) -> None:
        self._warnings += 1
        if self._warnings <= MOST_WARNINGS:
            self.write("warning", fault, self._warnings)

    def ending(self, error: BaseException | None) -> None:
        """Settles the pending fault by the error that ends the process."""
        chain: list[BaseException] = []
        while error is not None and len(chain) < 100:
            chain.append(error)
            error = error.__cause__ or error.__context__
        fault = next((getattr(link, session.FAULT) for link in chain if hasattr(link, session.FAULT)), None)
        # TorchScript replaces an error with one of its own.
        if fault is not None or not any("TorchScript" in str(link) for link in chain):
            self.withdraw()
        if fault is not None:
            self.write("pending", fault)


def _run_eagerly() -> None:
    """TORCHDYNAMO_DISABLE would also unwrap compiled modules, and so change the keys of their checkpoints."""
    if hasattr(getattr(torch, "compiler", None), "set_stance"):
        torch.compiler.set_stance("force_eager")
    else:
        import_module("torch._dynamo").config.disable = True


def start(folder: str) -> None:
    reporter, forever = Reporter(folder), ExitStack()
    started = session.start(forever, reporter)
    # Holding the stack keeps the dispatcher's kernels registered.
    torch._inbounds_hooks = forever
    previous = sys.excepthook

    def excepthook(kind: Any, error: BaseException, traceback: Any) -> None:
        with suppress(Exception):
            reporter.ending(error)
        previous(kind, error, traceback)

    def noting_compile(run: Any) -> Any:
        def compile(*args: Any, **kwargs: Any) -> Any:
            reporter.write("compiled", {})
            if not os.path.exists(os.path.join(folder, "keep-compile")):
                with suppress(Exception):
                    _run_eagerly()
            return run(*args, **kwargs)

        return compile

    sys.excepthook = excepthook
    hooks.patch(forever, torch, "compile", noting_compile)
    # Named for the mechanism and not the process, so that workers do not pile up files over a long run.
    with suppress(OSError), open(os.path.join(folder, started.mechanism + ".guarded"), "w"):
        pass
