"""One pass over a loader: which batches to load, which of them to hand to the script, and when to end early."""

from __future__ import annotations

import time
from collections import deque
from types import FrameType
from typing import TYPE_CHECKING, Any, Callable
from weakref import ref

import torch

from ...samples import notes as transit
from ...swallowed import swallow
from ..tags import unobserved
from .batch import Contents
from .frames import counts_batches
from .loader import REDRAWS, Loader
from .seeking import Seeker, positions
from .sweep import STEPS_TO_LEARN

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal

# Below these, the steps that are left cost too little to be worth sparing. Metrics may count on every batch.
SECONDS_WORTH_SWEEPING = 3.0
SECONDS_WORTH_SWEEPING_EVALUATION = 30.0
SECONDS_OF_REPEATED_EVALUATION = 2.0

# A loader that is still unread may be waiting for a certain step, which a sweep would never reach.
STEPS_BEFORE_SWEEPING = 1000
SECONDS_BEFORE_SWEEPING = 10.0
SECONDS_BEFORE_SHORTENING = 30.0

SAMPLES_IN_A_SHORT_PASS = 16
SECONDS_BETWEEN_STEPS = 5.0


class Pass:
    def __init__(self, rehearsal: Rehearsal, loader: Loader, dataset: Any) -> None:
        self._rehearsal = rehearsal
        self._dataset = dataset
        self._loader = loader
        self._indices: deque[Any] = deque()
        """Of the batches that have been asked of the workers."""

        self._taken = self._handed = self._samples = 0
        self._unspared: list[tuple[int, list[int] | None]] | None = []
        """The first few batches, which still count if the loader's coverage starts again."""
        self._restarts = loader.restarts
        self._is_partial = False
        """Whether the coverage started again too late for this pass to count."""
        self._is_counted = False
        self._seeker = Seeker(loader) if Seeker.is_needed(loader) else None

        self._left_at: float | None = None
        self._backward_passes = rehearsal.backward_passes
        loader.latest_pass = ref(self)

    def next_indices(self, iterator: Any, draw: Callable[[], Any]) -> Any:
        indices = draw() if self._seeker is None else self._seeker.next_indices(iterator, draw)
        self._indices.append(indices if iterator._auto_collation else [indices])
        return indices

    def next_batch(self, load: Callable[[], Any], consumer: FrameType) -> Any:
        rehearsal, loader = self._rehearsal, self._loader
        self._note_last_step(consumer)
        if self._handed and self._agreed(self._may_end()):
            loader.short_passes += 1
            raise StopIteration

        began, self._left_at = time.monotonic(), None
        while True:
            started = time.monotonic()
            batch = self._load(load)
            try:
                with unobserved():
                    is_wanted = self._examine(batch, is_overdue=started > began + SECONDS_BETWEEN_STEPS)
            except Exception as error:
                swallow(error, "examine a batch")
                loader.sweep.is_possible, is_wanted = False, True

            self._spend(time.monotonic() - started)
            rehearsal.pulse()
            if is_wanted:
                self._left_at = time.monotonic()
                return batch

    def _load(self, load: Callable[[], Any]) -> Any:
        try:
            return load()
        except StopIteration:
            if not self._is_counted:
                self._complete()
            raise

    def _complete(self) -> None:
        loader, self._is_counted = self._loader, True
        if self._seeker is not None or self._is_partial:
            return

        loader.is_sharded = self._rehearsal.ranks.are_several and self._samples < (loader.size or self._samples + 1)
        loader.complete_pass()

    def _note_last_step(self, consumer: FrameType) -> None:
        rehearsal, loader = self._rehearsal, self._loader
        loader.is_read = rehearsal.step.has_loader = True
        if self._handed <= 1:
            loader.counts_batches = counts_batches(consumer)
        if self._left_at is not None:
            elapsed = time.monotonic() - self._left_at
            # The first steps import and warm up.
            loader.step_seconds += elapsed if loader.handed > 2 else 0.0
            self._spend(elapsed)

        if not loader.is_training and self._has_trained():
            # An earlier pass may only have measured the data.
            loader.is_training = True
            loader.restart()

        if self._restarts != loader.restarts:
            self.count_again()

        self._backward_passes = rehearsal.backward_passes
        rehearsal.step.end()

    def _has_trained(self) -> bool:
        """Whether a backward pass came of the last batch. An iterator for validation may be kept over the epochs."""
        rehearsal = self._rehearsal
        if not self._handed or rehearsal.backward_passes == self._backward_passes:
            return False
        return torch.is_grad_enabled() or rehearsal.recent[-1].loader is self._loader

    def count_again(self) -> None:
        loader = self._loader
        self._restarts, self._is_partial = loader.restarts, self._unspared is None
        for samples, indices in self._unspared or ():
            loader.count(samples, indices)
        if self._is_counted:
            self._complete()

    def _spend(self, seconds: float) -> None:
        if self._loader.is_whole:
            self._loader.seconds_since_whole += seconds

    def _agreed(self, wish: bool) -> bool:
        ranks = self._rehearsal.ranks
        return ranks.agree(wish) if self._loader.is_training else wish and not ranks.are_several

    def _may_end(self) -> bool:
        """Epochs are shortened and not removed, so that the script comes to what follows them."""
        rehearsal, loader = self._rehearsal, self._loader
        is_first = not loader.passes or self._is_counted
        if is_first or loader.is_endless or loader.counts_batches or self._samples < SAMPLES_IN_A_SHORT_PASS:
            return False
        if not loader.is_training:
            return loader.seconds_since_whole > SECONDS_OF_REPEATED_EVALUATION

        if rehearsal.loaders.unread() and loader.seconds_since_whole < SECONDS_BEFORE_SHORTENING:
            return False
        return not rehearsal.step.awaiting_real and rehearsal.loaders.are_covered_beside(loader)

    def _examine(self, batch: Any, *, is_overdue: bool) -> bool:
        """Counts a batch, and says whether the script gets it."""
        rehearsal, loader = self._rehearsal, self._loader
        notes = transit.collect(batch) or transit.NO_NOTES
        contents = Contents(batch, notes)
        is_first_draw = not loader.rounds
        self._count(contents)

        sweep = loader.sweep
        novelties = sweep.novelties(contents) if sweep.is_possible else []
        longer = sweep.longer_sides(contents) if sweep.is_possible else {}
        is_novel = not sweep.is_possible or sweep.has_new_form(contents) or bool(novelties or longer)
        if self._agreed(not is_novel and not is_overdue and self._may_skip()):
            loader.skipped += 1
            if is_first_draw:
                sweep.count(contents, loader)
            return False

        self._handed += 1
        loader.handed += 1
        handed = contents.hand_over(loader, self._dataset, is_first_draw=is_first_draw)
        handed.novelties, handed.longer_sides = list(novelties), longer
        sweep.handed(handed, contents)

        transit.leave(batch, notes)
        rehearsal.handed(handed)
        return True

    def _count(self, contents: Contents) -> None:
        loader, origins = self._loader, contents.notes.origins
        asked = self._indices.popleft() if self._indices else []

        if loader.is_stream:
            is_indexed = loader.inner_size is not None and len(origins) > 0 and origins[0].stream is None
            samples, indices = len(origins) or 1, [each.index for each in origins] if is_indexed else None
        else:
            samples, indices = len(asked), positions(asked)

        was_covered = loader.is_covered()
        loader.count(samples, indices)
        if indices is not None:
            loader.draws.note(indices, contents, loader.sweep.checked, is_first=not loader.rounds)

        self._taken += 1
        self._samples += samples
        if self._unspared is not None:
            self._unspared = [*self._unspared, (samples, indices)] if self._taken <= STEPS_TO_LEARN else None

        # A framework that counts batches never asks for the one after the last.
        if self._taken == loader.batches and not loader.is_stream:
            self._complete()
        elif self._taken > (loader.batches or self._taken) or self._samples > 2 * (loader.expected or self._samples):
            loader.is_endless = True

        if not was_covered and self._rehearsal.expects_more_of(loader):
            self._rehearsal.progressed()

    def _may_skip(self) -> bool:
        rehearsal, loader = self._rehearsal, self._loader
        # With two loaders in one loop, sweeping either would cut the other short.
        is_alone = bool(rehearsal.recent) and rehearsal.recent[-1].loader is loader
        if not is_alone or not self._handed or loader.counts_batches or not loader.sweep.is_ready():
            return False
        if rehearsal.step.awaiting_real or self._taken == loader.batches or loader.is_covered():
            return False
        if not rehearsal.expects_more_of(loader):
            return False
        if loader.skipped:
            return True

        is_early = loader.handed < STEPS_BEFORE_SWEEPING and loader.step_seconds < SECONDS_BEFORE_SWEEPING
        if loader.is_training and is_early and rehearsal.loaders.unread():
            return False

        passes = REDRAWS if loader.draws.vary else 1
        remaining = passes * (loader.batches or 2 * self._taken) - self._taken
        worth = SECONDS_WORTH_SWEEPING if loader.is_training else SECONDS_WORTH_SWEEPING_EVALUATION
        return remaining * loader.step_seconds / loader.handed > worth
