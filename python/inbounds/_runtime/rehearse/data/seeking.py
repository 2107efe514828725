"""Finds the samples that whole passes have left out, as a weighted sampler and a dropped last batch do."""

from __future__ import annotations

from typing import Any, Callable

from ...samples.origin import plain_index
from .loader import Loader

FRUITLESS_ROUNDS = 5
FRUITLESS_ROUNDS_WITH_REPLACEMENT = 50


class Seeker:
    """For one pass, which is no longer than the loader says."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._given = 0
        self._queued: set[int] = set()
        """Asked of the workers, and perhaps not yet seen."""

    @staticmethod
    def is_needed(loader: Loader) -> bool:
        may_end_early = loader.is_training and not loader.is_endless and not loader.counts_batches
        return may_end_early and loader.passes > 0 and loader.wants_missing() and not loader.wants_whole_pass()

    def next_indices(self, iterator: Any, draw: Callable[[], Any]) -> Any:
        """The next batch to hold an unseen sample. The sampler is cheap, so it is asked again and again."""
        loader, batches = self._loader, self._loader.batches or 0
        self._given += 1

        # No epoch is left empty.
        if self._given == 1:
            return draw()
        if not loader.wants_missing() or self._given > batches:
            raise StopIteration

        for _ in range(FRUITLESS_ROUNDS_WITH_REPLACEMENT if loader.has_replacement else FRUITLESS_ROUNDS):
            for _ in range(batches):
                try:
                    indices = draw()
                except StopIteration:
                    iterator._sampler_iter = iter(iterator._index_sampler)
                    break

                if self._queue(indices if iterator._auto_collation else [indices]):
                    return indices

        loader.is_exhausted = True
        raise StopIteration

    def _queue(self, indices: Any) -> bool:
        unseen = {at for at in positions(indices) or () if at not in self._loader.seen} - self._queued
        self._queued |= unseen
        return bool(unseen)


def positions(indices: Any) -> list[int] | None:
    """None unless each index names one sample of the dataset."""
    try:
        found = list(map(plain_index, indices))
    except (TypeError, ValueError):
        return None
    return found if min(found, default=0) >= 0 else None
