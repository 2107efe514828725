"""All that is known of one DataLoader, over all its passes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable
from weakref import ref

from torch.utils import data

from ...record import Line
from ...samples import lookups
from ..records import Coverage
from .coverage import Draws, Seen
from .sweep import Sweep

if TYPE_CHECKING:
    from .passes import Pass

REDRAWS = 20
SECONDS_OF_REDRAWS = 60.0
# Only a few samples may be random, so a loader that costs little is redrawn whether or not any was seen to be.
SECONDS_OF_REDRAWS_IN_CASE = 2.0
MOST_RESTARTS = 3


class Loader:
    def __init__(self, site: Line, number: int, built: Any) -> None:
        self.site, self.number = site, number
        self.dataset_id = id(built.dataset)
        self.sweep = Sweep()
        self.draws = Draws()

        self.is_read = False
        self.is_training = False
        self.is_endless = False
        """Whether one iterator has gone on past the end of a pass. Its consumer does not expect it to stop."""
        self.counts_batches = False
        """Whether its consumer must get as many batches as the loader's length says."""
        self.is_sharded = False
        self.handed = 0
        self.skipped = 0
        self.short_passes = 0
        self.step_seconds = 0.0
        self.seconds_since_whole = 0.0

        self.restarts = 0
        self.latest_pass: Callable[[], Pass | None] = lambda: None
        self._forget()
        self.measure(built)

    def _forget(self) -> None:
        self.seen = Seen()
        self.drawn = 0
        self.passes = 0
        self.is_exhausted = False
        """Whether the sampler has been found to give no index that is still unseen."""
        self.has_indices = False
        self._first_pass: int | None = None

    def measure(self, built: Any) -> None:
        """A framework may build the loader again, with a sampler of its own."""
        self.built = ref(built)
        self.is_stream = isinstance(built.dataset, data.IterableDataset)
        self.batches = _length(built)
        self.batch_size = built.batch_size or getattr(built.batch_sampler, "batch_size", None) or 1
        self.size = self.expected = _length(built.dataset)

        sampler = getattr(built.batch_sampler, "sampler", built.sampler)
        self.has_replacement = bool(getattr(sampler, "replacement", False))
        self.is_shuffled = not isinstance(sampler, data.SequentialSampler)
        self.inner_size = None
        if self.is_stream:
            inner = list(lookups.inner_datasets(built.dataset))
            self.inner_size = _length(inner[0]) if len(inner) == 1 else None
        elif self.size and not self.has_replacement and not isinstance(sampler, data.RandomSampler):
            self.expected = min(self.size, _length(sampler) or self.size)

    def restart(self) -> None:
        """A check has come up that the batches so far did not go through."""
        if (self.passes or self.skipped) and self.restarts < MOST_RESTARTS:
            self.restarts += 1
            self.seconds_since_whole = 0.0
            self._forget()

            # A framework that fetches ahead may have come to the end already, and never ask again.
            current = self.latest_pass()
            if current is not None:
                current.count_again()

    def can_be_finished(self) -> bool:
        return not self.is_whole and self.expected is not None and self.built() is not None

    def begin_again(self) -> None:
        """For a pass that must hand over every batch."""
        self._forget()
        self.sweep.is_possible = False

    def count(self, samples: int, indices: list[int] | None) -> None:
        self.drawn += samples
        if indices is None:
            return

        self.has_indices = True
        self.seen.add(indices)
        if self.is_stream:
            self.expected = self.inner_size

    def complete_pass(self) -> None:
        self.passes += 1
        if self._first_pass is None:
            self._first_pass = self.drawn

    @property
    def missing(self) -> int:
        if not self.has_indices or self.expected is None or self.is_sharded:
            return 0
        return max(0, self.expected - self.seen.count)

    @property
    def rounds(self) -> int:
        """Passes, or as many draws as they would make."""
        return max(self.passes, self.drawn // self.expected if self.has_indices and self.expected else 0)

    @property
    def is_whole(self) -> bool:
        if self.has_indices and self.expected and self.seen.count >= self.expected:
            return True
        if not self.passes:
            return False
        if self.is_stream and not self.is_endless:
            return True

        is_last_batch_dropped = self.missing < self.batch_size and not self.has_replacement
        return not self.missing or self.is_exhausted or is_last_batch_dropped

    def wants_missing(self) -> bool:
        return bool(self.missing) and not self.is_exhausted and self.is_shuffled and not self.is_stream

    def wants_whole_pass(self) -> bool:
        if not self.passes and not self.is_whole:
            return True
        if self.rounds >= REDRAWS or not self.is_training:
            return False

        # Each rank drops a last batch, and none knows what the others have seen.
        if self.is_sharded and self.rounds < 2 and self.drawn < (self.expected or 0):
            return True
        return self.seconds_since_whole < (SECONDS_OF_REDRAWS if self.draws.vary else SECONDS_OF_REDRAWS_IN_CASE)

    def is_covered(self) -> bool:
        return self.is_whole and not self.wants_whole_pass() and not self.wants_missing()

    def is_one_pass(self, samples: int) -> bool:
        """Whether so many first draws are all of the stored samples, each once and as it is stored."""
        is_altered = self.has_replacement or self.is_sharded or self.draws.vary
        return not is_altered and not self.missing and samples == self.coverage().seen

    def coverage(self) -> Coverage:
        seen = self.seen.count if self.has_indices else self._first_pass or self.drawn
        samples = self.expected
        if self.is_whole and (self.is_sharded or (self.is_stream and not self.is_endless)):
            seen = samples = min(seen, self._first_pass or seen)

        return Coverage(
            path=self.site.path,
            line=self.site.line,
            number=self.number,
            samples=samples,
            seen=seen if samples is None else min(seen, samples),
            sharded=self.is_sharded,
            passes=self.rounds,
            whole=self.is_whole,
            read=self.is_read,
            random=self.draws.vary,
            training=self.is_training,
        )


def _length(sized: Any) -> int | None:
    try:
        return len(sized)
    except (TypeError, RuntimeError, ValueError, AttributeError, AssertionError, OverflowError):
        # Streams refuse in all these ways.
        return None
