"""One installed guard: checks each op, and decides what a violation means."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, Callable

import torch
from torch import Tensor

from . import errors, faults, hooks
from .batches import Tracker
from .preconditions import Rule, Violation

# The attribute of an exception that holds the record of the fault behind it.
FAULT = "_inbounds_fault"
# A script that keeps catching the same error is spared the search for the sample.
SEARCHES_PER_LINE = 20


class Listener:
    """Hears of what a session finds. This one serves `guard`, which has exceptions and warnings to speak through."""

    def stopped(self, fault: dict[str, Any]) -> None:
        """The guard is raising in the op's place."""

    def raised(self, fault: dict[str, Any]) -> None:
        """PyTorch raised on the CPU, and the script may yet catch it."""

    def went_on(self) -> None:
        """Another op is being checked."""

    def let_through(self, fault: dict[str, Any]) -> None:
        warnings.warn("inbounds: " + errors.describe(fault), RuntimeWarning, stacklevel=2)


class _Thread(threading.local):
    busy = False


def on_cpu(args: tuple[Any, ...], violation: Violation) -> bool:
    return all(item.device.type == "cpu" for item in (violation.tensor, *args) if isinstance(item, Tensor))


def _cannot_be_read(args: tuple[Any, ...]) -> bool:
    """Reading a value would fail on the meta device, and would spoil a trace or a CUDA graph."""
    first = args[0] if args else None
    if isinstance(first, Tensor) and (
        first.is_meta or (first.is_cuda and getattr(torch.cuda, "is_current_stream_capturing", bool)())
    ):
        return True
    return bool(torch._C._get_tracing_state()) or type(first).__name__.endswith("Proxy")


class Session:
    def __init__(self, undo: ExitStack, listener: Listener) -> None:
        self.listener = listener
        self.raising = 0
        """How many `guard` blocks are open."""
        self.error_type = errors.OutOfBoundsError
        self._thread = _Thread()
        self._seen: dict[tuple[Any, ...], int] = {}
        self._tracker: Tracker | None = None
        self.mechanism = hooks.install(self._intercept, undo)
        if not hasattr(torch.cuda, "is_current_stream_capturing") and hasattr(torch.cuda, "CUDAGraph"):
            self._stand_aside_during_capture(undo)
        # These lean on private parts of PyTorch. Without them, faults are still found, but not their samples.
        with suppress(Exception):
            self._tracker = Tracker(undo)
            self._carry_faults_out_of_workers(undo)

    def _intercept(
        self, op: str, rule: Rule, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if self._thread.busy:
            return run(*args, **kwargs)
        self._thread.busy = True
        try:
            try:
                self.listener.went_on()
                violation = None if _cannot_be_read(args) else rule(*args, **kwargs)
                found = violation and (self._record(op, violation), on_cpu(args, violation))
            except Exception:
                found = None
            if not found:
                return run(*args, **kwargs)
            return self._respond(*found, violation, lambda: run(*args, **kwargs))
        finally:
            self._thread.busy = False

    def _record(self, op: str, violation: Violation) -> dict[str, Any]:
        site = faults.site()
        key = (op, site["path"], site["line"])
        self._seen[key] = self._seen.get(key, 0) + 1
        searching = self._seen[key] <= SEARCHES_PER_LINE or (self.raising and not violation.lenient)
        batches = list(self._tracker.recent) if self._tracker and searching else []
        return {**faults.record(op, violation, batches), "repeat": self._seen[key] > 1}

    def _respond(self, fault: dict[str, Any], is_cpu: bool, violation: Any, run: Callable[[], Any]) -> Any:
        if not violation.lenient and (self.raising or not is_cpu):
            raise self._stop(fault)
        try:
            result = run()
        except (IndexError, RuntimeError) as error:
            if self.raising:
                raise self._stop(fault) from None
            setattr(error, FAULT, fault)
            self.listener.raised(fault)
            raise
        if not fault["repeat"]:
            self.listener.let_through(fault)
        return result

    def _stop(self, fault: dict[str, Any]) -> errors.OutOfBoundsError:
        error = errors.fill(self.error_type(errors.describe(fault)), fault)
        setattr(error, FAULT, fault)
        # Inside a `guard` block the error is there to be caught.
        (self.listener.raised if self.raising else self.listener.stopped)(fault)
        return error

    def _stand_aside_during_capture(self, undo: ExitStack) -> None:
        """For versions that can capture a CUDA graph, and cannot say when they are doing so."""

        def setting_busy(busy: bool, run: Any) -> Any:
            def call(*args: Any, **kwargs: Any) -> Any:
                self._thread.busy = False
                result = run(*args, **kwargs)
                self._thread.busy = busy
                return result

            return call

        hooks.patch(undo, torch.cuda.CUDAGraph, "capture_begin", partial(setting_busy, True))
        hooks.patch(undo, torch.cuda.CUDAGraph, "capture_end", partial(setting_busy, False))

    def _carry_faults_out_of_workers(self, undo: ExitStack) -> None:
        """A DataLoader sends only an error's type and text to the main process, so the record goes with them."""

        def packing(run: Any) -> Any:
            def pack(wrapper: Any, *args: Any, **kwargs: Any) -> None:
                run(wrapper, *args, **kwargs)
                setattr(wrapper, FAULT, getattr(sys.exc_info()[1], FAULT, None))

            return pack

        def unpacking(run: Any) -> Any:
            def unpack(wrapper: Any) -> None:
                try:
                    run(wrapper)
                except Exception as error:
                    fault = getattr(wrapper, FAULT, None)
                    if fault is not None:
                        setattr(error, FAULT, fault)
                        self.listener.raised(fault)
                        if isinstance(error, self.error_type):
                            errors.fill(error, fault)
                    raise

            return unpack

        hooks.patch(undo, torch._utils.ExceptionWrapper, "__init__", packing)
        hooks.patch(undo, torch._utils.ExceptionWrapper, "reraise", unpacking)


def current() -> Session | None:
    # Kept on torch itself, because `inbounds run` and an installed inbounds are two copies of this package.
    session: Session | None = vars(torch).get("_inbounds_session")
    return session


def start(undo: ExitStack, listener: Listener) -> Session:
    session = torch._inbounds_session = Session(undo, listener)
    undo.callback(delattr, torch, "_inbounds_session")
    return session


_shared = ExitStack()
_lock = threading.Lock()


@contextmanager
def raising() -> Iterator[None]:
    """Blocks may nest or overlap. They share one session, which lasts until the last one ends."""
    with _lock:
        session = current()
        if session is None:
            session = start(_shared, Listener())
            if hasattr(getattr(torch, "compiler", None), "set_stance"):
                _shared.enter_context(torch.compiler.set_stance("force_eager"))
        session.raising += 1
        session.error_type = errors.OutOfBoundsError
    try:
        yield
    finally:
        with _lock:
            session.raising -= 1
            if not session.raising:
                _shared.close()
