"""The rehearsal in one process: it joins the parts, and decides when nothing new can come."""

from __future__ import annotations

import os
import time
from collections import deque

from torch.utils import data

from ..record import Folder
from ..session import Session
from . import ending, records, summary
from .data.batch import Handed
from .data.lessons import Lessons
from .data.loader import Loader
from .data.loaders import Loaders
from .data.tables import Tables
from .faults.checks import Checks
from .faults.log import Faults
from .standins.ranks import Ranks
from .step import Step
from .tags import unobserved

SECONDS_BETWEEN_RECORDS = 0.5

IDLE_STEPS = 600
IDLE_SECONDS = 60.0
# With a loader still unread, the script is given longer to come to it.
PATIENCE = 4
# A stream of no length may never end, nor a script that makes a new dataset in every round.
MOST_LOADERS_AT_A_LINE = 20
SECONDS_WITHOUT_AN_END = 60.0
STEPS_BETWEEN_VOTES = 10
RECENT_BATCHES = 4


class Rehearsal:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.session = Session(lambda reason, checks: self.gaps.add("a check could not run"))
        self.step = Step()
        self.ranks = Ranks()
        self.loaders = Loaders(self)
        self.tables = Tables()
        self.lessons = Lessons(self)
        self.checks = Checks(self)
        self.faults = Faults(self)

        self.gaps: set[str] = set()
        self.doubts: dict[str, str] = {}
        """By line, a violation that a real run may or may not come to."""
        self.has_optimizer = False
        self.batches = 0
        self.backward_passes = 0
        self.recent: deque[Handed] = deque(maxlen=RECENT_BATCHES)

        self.ending: str | None = None
        self.error: BaseException | None = None
        self.excused: str | None = None
        """The type of an error that was taken for the rehearsal's own."""
        self._process: int | None = None
        self._next_write = 0.0
        self._began = self._progressed_at = time.monotonic()
        self._idle_steps = 0

    @property
    def steps(self) -> int:
        return max(self.batches, self.backward_passes, int(self.step.model_ran))

    def handed(self, batch: Handed) -> None:
        self.batches += 1
        self.recent.append(batch)

    def expects_more_of(self, loader: Loader) -> bool:
        has_a_length = loader.expected is not None or loader.batches is not None
        has_an_end = not loader.is_training or (has_a_length and loader.number < MOST_LOADERS_AT_A_LINE)
        return has_an_end or time.monotonic() < self._began + SECONDS_WITHOUT_AN_END

    def progressed(self) -> None:
        self._progressed_at, self._idle_steps = time.monotonic(), 0

    def went_backward(self) -> None:
        if not self.backward_passes:
            self._began = self._progressed_at = time.monotonic()
        self.backward_passes += 1
        self._idle_steps += 1
        self.step.end()
        self.pulse()

        if self.backward_passes % STEPS_BETWEEN_VOTES == 0 and self.ranks.agree(self._has_had_enough()):
            ending.stop(self)

    def will_soon_stop(self) -> bool:
        """An adapter then ends the training itself, so that what follows it still runs. All ranks must ask together."""
        return self.ranks.agree(self._has_had_enough(0.25))

    def _has_had_enough(self, share: float = 1.0) -> bool:
        patience = share * (PATIENCE if self.loaders.unread() else 1)
        is_idle_for_long = time.monotonic() > self._progressed_at + IDLE_SECONDS * patience
        return self._idle_steps > IDLE_STEPS * patience or is_idle_for_long

    def is_training_covered(self) -> bool:
        """For an adapter that can end a framework's training early. All ranks must ask together."""
        training = [loader for loader in self.loaders.that_count() if loader.is_training]
        is_covered = bool(training) and all(loader.is_covered() for loader in training)
        return self.ranks.agree(is_covered and not self.step.awaiting_real and self._idle_steps > STEPS_BETWEEN_VOTES)

    def pulse(self) -> None:
        if time.monotonic() > self._next_write:
            self.write()

    def write(self) -> None:
        if data.get_worker_info() is not None:
            return
        if self._process != os.getpid():
            self._process = os.getpid()
            ending.watch_process(self)

        began = time.monotonic()
        with unobserved():
            self.faults.write()
        records.write_progress(self.folder, summary.progress(self))

        # Thousands of bad samples take a while to write, and that must stay a small part of the run.
        ended = time.monotonic()
        self._next_write = ended + max(SECONDS_BETWEEN_RECORDS, 10 * (ended - began))
