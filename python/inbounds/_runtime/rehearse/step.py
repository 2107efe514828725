"""What is known of the step under way: whether its maths is real, and which simulated values Python has read."""

from __future__ import annotations

import time
from typing import Any

from torch import Tensor

SECONDS_OF_REAL_MATHS = 60.0
MOST_ESCAPED = 100_000


class Step:
    def __init__(self) -> None:
        self.batch: Any = None
        """The `Handed` batch that has reached the model."""
        self.has_loader = False
        self.model_ran = False

        self.is_real = False
        self.real_seconds = 0.0
        self.awaiting_real: set[str] = set()
        """The lines whose check needs a step of real maths, and has not had it."""
        self._asked: set[str] = set()
        self._being_answered: set[str] = set()
        self._real_since: float | None = None

        self.counts: set[int] = set()
        """How many distinct values the script has found in its data. Such a count may become a bound."""
        self.last_read_was_data = False
        self.has_escapes = False
        self.generates = False
        """Whether simulated ids have been fed back into the model."""
        self._escaped_floats = False
        self._escaped: set[int] = set()

    def ask_for_real(self, line: str) -> None:
        """The next step's maths will be real, once for each line that asks."""
        if line not in self._asked:
            self._asked.add(line)
            self.awaiting_real.add(line)

    def may_run_for_real(self) -> bool:
        """Starts the clock, if there is time left on it."""
        now = time.monotonic()
        if self._real_since is None:
            self._real_since = now
        return self.real_seconds + now - self._real_since < SECONDS_OF_REAL_MATHS

    def answered(self, line: str) -> None:
        self._asked.add(line)
        self.awaiting_real.discard(line)

    def escape(self, tensor: Tensor) -> None:
        """Python is reading simulated values. A lone float is a loss or a metric, and no index comes of it."""
        is_float = tensor.is_floating_point() or tensor.is_complex()
        if is_float and tensor.numel() <= 1:
            return

        self.has_escapes = True
        if is_float or len(self._escaped) + tensor.numel() > MOST_ESCAPED:
            self._escaped_floats = True
        else:
            self._escaped.update(tensor.reshape(-1).tolist())

    def has_escaped(self, value: float | None) -> bool:
        return value in self._escaped

    def may_have_led_to(self, value: float | None) -> bool:
        return self._escaped_floats or self.has_escaped(value)

    def end(self) -> None:
        """A backward pass and a loader's next batch both end a step, so an empty one is passed over."""
        was_used = self._real_since is not None
        if self._real_since is not None:
            self.real_seconds += time.monotonic() - self._real_since
            self._real_since = None
        if self.is_real and was_used and self.real_seconds < SECONDS_OF_REAL_MATHS:
            self.awaiting_real -= self._being_answered

        self._being_answered = set(self.awaiting_real)
        self.is_real = bool(self.awaiting_real)

        self.has_escapes = self._escaped_floats = self.generates = False
        self._escaped.clear()
        self.counts.clear()
        self.batch = None
