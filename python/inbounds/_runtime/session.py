"""Checks one call of an op, and gathers the facts if it is faulty. It neither runs the op nor raises."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter
from contextlib import ExitStack
from typing import Any, Callable

import torch
from torch import Tensor

from . import callers, evidence
from .ops import Op, Violation
from .record import Fault
from .samples import Trace, Tracker, trace
from .swallowed import swallow

# A script that keeps catching the same error is spared the search for the sample.
SEARCHES_PER_LINE = 20
MOST_DIMENSIONS = 64

# Why a check could not run, as the report names it.
OUT_OF_MEMORY, GRAPH_REPLAY, ERROR = "out_of_memory", "graph_replay", "error"

_count_dispatch_modes = getattr(torch._C, "_len_torch_dispatch_stack", lambda: 0)


class _Thread(threading.local):
    busy = False
    """While set, ops go unchecked: they are a rule's own, or part of an op that has been checked."""


class Session:
    def __init__(self, on_unchecked: Callable[[str, int], None] = lambda reason, checks: None) -> None:
        self.thread = _Thread()
        self.tracker = Tracker()
        self.is_capturing = False
        """Set from outside, on versions of torch that cannot say whether they are capturing a graph."""
        self.captured = 0
        """How many ops have gone into graphs unchecked."""

        self._on_unchecked = on_unchecked
        self._faults_at: Counter[tuple[str, str | None, int | None]] = Counter()

    def check(
        self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any], *, always_search: bool = False
    ) -> Fault | None:
        """With `always_search`, a fault that would assert gets its sample however often it has come before."""
        was_busy, self.thread.busy = self.thread.busy, True
        try:
            evidence.calls.note_op(op.name)
            devices = _devices(args, kwargs)
            if "meta" in devices:
                return None

            # Reading a value would spoil the graph.
            if self.is_capturing or any(map(_is_capturing, devices)):
                self.captured += 1
                return None

            with ExitStack() as unseen:
                _hide_our_ops(unseen, devices)
                violation = op.rule(*args, **kwargs)
                if violation is None:
                    return None
                # A model that is being looked at again may reach the faulty op once more.
                if evidence.replay.thread.is_replaying:
                    raise evidence.replay.Stop
                return self._describe(op, violation, args, on_cpu=devices <= {"cpu"}, always_search=always_search)
        except Exception as error:
            swallow(error, "check an op")
            self._on_unchecked(OUT_OF_MEMORY if _is_out_of_memory(error) else ERROR, 1)
            return None
        finally:
            self.thread.busy = was_busy

    def _describe(
        self, op: Op, violation: Violation, args: tuple[Any, ...], *, on_cpu: bool, always_search: bool
    ) -> Fault:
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
            on_cpu=on_cpu,
            repeat=self._faults_at[key] > 1,
        )

        # The value and the line are worth reporting even if the rest cannot be worked out.
        try:
            fault.rank = _rank()
            fault.module = callers.module_name()
        except Exception as error:
            swallow(error, "name the module")

        searching = self._faults_at[key] <= SEARCHES_PER_LINE or (always_search and not violation.lenient)
        if not searching:
            return fault

        found = Trace()
        try:
            found = trace(violation, self.tracker.batches())
        except Exception as error:
            swallow(error, "find the sample")

        fault.attribution = found.attribution
        fault.evidence = evidence.gather(violation, found, args)
        return fault


def _devices(args: tuple[Any, ...], kwargs: dict[str, Any]) -> set[str]:
    items = [*args, *kwargs.values()]
    for argument in items[:]:
        # The indices of `x[i, j]` come in a list. A longer one is data.
        if isinstance(argument, (list, tuple)) and len(argument) <= MOST_DIMENSIONS:
            items += argument

    return {item.device.type for item in items if isinstance(item, Tensor)}


def _is_capturing(device: str) -> bool:
    is_capturing = getattr(vars(torch).get(device), "is_current_stream_capturing", None)
    return is_capturing is not None and bool(is_capturing())


def _hide_our_ops(until: ExitStack, devices: set[str]) -> None:
    # Selective checkpointing, for one, counts the ops that it sees, and expects the same ones again.
    if _count_dispatch_modes():
        until.enter_context(torch._C._DisableTorchDispatch())

    # The script may have asked for an error at every wait of its own.
    watching_waits = "cuda" in devices and getattr(torch._C, "_cuda_get_sync_debug_mode", lambda: 0)()
    if watching_waits:
        torch._C._cuda_set_sync_debug_mode(0)
        until.callback(torch._C._cuda_set_sync_debug_mode, watching_waits)


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return any(words in str(error) for words in ("out of memory", "can't allocate memory"))


def _rank() -> int | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_rank())

    rank = os.environ.get("RANK", "")
    return int(rank) if rank.isdigit() else None
