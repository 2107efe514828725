"""Checks one call of an op, and gathers the facts if it is faulty. It neither runs the op nor raises."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter
from typing import Any

import torch
from torch import Tensor

from . import callers
from .ops import Op, Violation
from .record import Fault
from .samples import Tracker, attribute
from .swallowed import swallow

# A script that keeps catching the same error is spared the search for the sample.
SEARCHES_PER_LINE = 20


class _Thread(threading.local):
    busy = False
    """While set, ops go unchecked: they are a rule's own, or part of an op that has been checked."""


class Session:
    def __init__(self) -> None:
        self.thread = _Thread()
        self.tracker = Tracker()
        self._faults_at: Counter[tuple[str, str | None, int | None]] = Counter()

    def check(
        self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], *, always_search: bool = False
    ) -> Fault | None:
        """With `always_search`, a fault that would assert gets its sample however often it has come before."""
        was_busy, self.thread.busy = self.thread.busy, True
        try:
            if _cannot_be_read(args):
                return None

            violation = op.rule(*args, **kwargs)
            if violation is None:
                return None
            return self._describe(op, args, violation, always_search=always_search)
        except Exception as error:
            swallow(error, "check an op")
            return None
        finally:
            self.thread.busy = was_busy

    def _describe(self, op: Op, args: tuple[Any, ...], violation: Violation, *, always_search: bool) -> Fault:
        *through, site = callers.lines()
        key = (op.name, site.path, site.line)
        self._faults_at[key] += 1

        fault = Fault(
            op=op.name,
            message=violation.message,
            value=violation.value,
            bound=violation.bound,
            time=time.time(),
            site=site,
            through=through,
            lenient=violation.lenient,
            on_cpu=on_cpu(args, violation),
            repeat=self._faults_at[key] > 1,
        )

        # The value and the line are worth reporting even if the rest cannot be worked out.
        try:
            fault.rank = _rank()
            fault.module = callers.module_name(violation.table)
        except Exception as error:
            swallow(error, "name the module")

        searching = self._faults_at[key] <= SEARCHES_PER_LINE or (always_search and not violation.lenient)
        try:
            fault.attribution = attribute(violation, list(self.tracker.recent) if searching else [])
        except Exception as error:
            swallow(error, "find the sample")

        return fault


def on_cpu(args: tuple[Any, ...], violation: Violation) -> bool:
    return all(item.device.type == "cpu" for item in (violation.tensor, *args) if isinstance(item, Tensor))


def _cannot_be_read(args: tuple[Any, ...]) -> bool:
    """Reading a value would fail on the meta device, and would spoil a trace or a CUDA graph."""
    first = args[0] if args else None
    if isinstance(first, Tensor) and (first.is_meta or (first.is_cuda and _is_capturing())):
        return True

    return bool(torch._C._get_tracing_state()) or type(first).__name__.endswith("Proxy")


def _is_capturing() -> bool:
    return hasattr(torch.cuda, "is_current_stream_capturing") and torch.cuda.is_current_stream_capturing()


def _rank() -> int | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_rank())

    rank = os.environ.get("RANK", "")
    return int(rank) if rank.isdigit() else None
