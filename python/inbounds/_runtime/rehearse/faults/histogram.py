"""Counts all the values that one check is given, so that a fault's cause can be drawn from the whole dataset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ...evidence.values import count_into
from ...facts import Evidence
from ...samples.cells import counted
from ..tags import Form, Level, Tag

if TYPE_CHECKING:
    from ..data.batch import Field, Handed
    from ..data.loader import Loader

MOST_DENSE = 1 << 18
MOST_OUTLIERS = 20_000
MOST_FILLERS = 100


class Share:
    """What one batch can add to a histogram. A detector repeats each label, and fills in a background."""

    def __init__(self, batch: Handed) -> None:
        self.batch = batch
        self.is_rough = False
        self._digests: set[tuple[frozenset[Field], int, float, float]] = set()
        self._fields: set[Field] = set()
        self._room = 0
        """How many more values the fields hold than have been taken as they came."""
        self._left: Counter[int] = Counter()
        """How often each stored value has still to be counted."""

    def is_new(self, fields: list[Field], index: Tensor) -> bool:
        """Each layer of a decoder may check the same targets, in another order. A detector may check each image's."""
        values = index.double()
        digest = (frozenset(fields), values.numel(), values.sum().item(), values.square().sum().item())
        is_new = digest not in self._digests
        self._digests.add(digest)
        return is_new

    def take_as_is(self, fields: list[Field], index: Tensor) -> bool:
        """False if all that the fields hold has been counted, as when a later layer gets the mended targets."""
        unmet = self._unmet(fields)
        if not unmet and not self._room and self.batch.has_fault:
            return False

        self._room += sum(values.numel() for values in unmet) - index.numel()
        return True

    def take_stored(self, fields: list[Field], index: Tensor) -> tuple[Counter[int], Counter[int]]:
        """The values that the fields hold, each at most as often as they do, and those that the code filled in."""
        for values in self._unmet(fields):
            self._left.update(counted(values.long()))

        given = counted(index.long())
        taken = given & self._left
        self._left.subtract(taken)
        return taken, Counter({value: count for value, count in given.items() if value not in self._left})

    def is_exact(self, ignored: int | None) -> bool:
        # One check may get one column of a field. Several must add up to the whole.
        adds_up = not self._room or (self._room > 0 and len(self._digests) == 1)
        is_any_left = any(count for value, count in self._left.items() if value != ignored)
        return adds_up and not is_any_left and not self.is_rough

    def _unmet(self, fields: list[Field]) -> list[Tensor]:
        unmet = [source.values for source in fields if source not in self._fields and source.values is not None]
        self._fields.update(fields)
        return unmet


class Histogram:
    def __init__(self, low: int, bound: int, ignored: int | None) -> None:
        self.samples: Counter[Loader] = Counter()
        """How many of each loader's have been counted."""
        self.is_partial = False
        self._is_rough = False
        self._share: Share | None = None
        self.fillers: set[int] = set()
        """Values that fit, and that the code itself put among the labels."""
        self._low, self._bound, self._ignored = low, bound, ignored
        self._dense = torch.zeros(min(bound, MOST_DENSE), dtype=torch.long, device="cpu")
        self._outliers: Counter[int] = Counter()

    def add_checked(self, index: Tensor, tag: Tag, fields: list[Field]) -> None:
        share = self._share_of(max((source.batch for source in fields), key=lambda batch: batch.number))
        if not share.is_new(fields, index):
            return

        is_picked = tag.chosen or tag.built or tag.level is not Level.DATA
        stored = sum(source.values.numel() for source in fields if source.values is not None)
        is_copy = tag.form is Form.VERBATIM and all(source.values is not None for source in fields)
        if is_copy and (is_picked or index.numel() > stored):
            self._add_stored(share, index, fields)
            return

        share.is_rough |= is_picked or tag.form is Form.MIXED
        if share.take_as_is(fields, index):
            self.add(index)

    def _share_of(self, batch: Handed) -> Share:
        if self._share is None or self._share.batch is not batch:
            self._is_rough |= self._share is not None and not self._share.is_exact(self._ignored)
            self._share = Share(batch)
            self.samples[batch.loader] += len(batch.notes.origins)
        return self._share

    def _add_stored(self, share: Share, index: Tensor, fields: list[Field]) -> None:
        taken, filled_in = share.take_stored(fields, index)
        for value, count in filled_in.items():
            if not self._low <= value < self._bound and value != self._ignored:
                taken[value], share.is_rough = count, True
            # A bad value is mended to 0 once it has been reported.
            elif value != self._ignored and len(self.fillers) < MOST_FILLERS and (value or not share.batch.has_fault):
                self.fillers.add(value)

        values, counts = torch.tensor([list(taken), list(taken.values())], dtype=torch.long, device="cpu")
        self.add(values.repeat_interleave(counts))

    def add(self, tensor: Tensor) -> None:
        values = tensor.reshape(-1).long()
        if not len(values):
            return

        least, most = values.aminmax()
        if least < 0 or most >= len(self._dense):
            is_dense = (values >= 0) & (values < len(self._dense))
            if len(self._outliers) < MOST_OUTLIERS:
                outliers, counts = values[~is_dense].unique(return_counts=True)
                self._outliers.update(dict(zip(outliers.tolist(), counts.tolist())))
            values = values[is_dense]

        counts = values.bincount()
        self._dense[: len(counts)] += counts

    def fill(self, evidence: Evidence, bad_values: Iterable[float]) -> None:
        """Only the first draw of each sample is counted, and a bad value may have come with a later one."""
        present = self._dense.nonzero().reshape(-1)
        seen = self._outliers + Counter(dict(zip(present.tolist(), self._dense[present].tolist())))
        seen.update({int(value) for value in bad_values} - seen.keys())
        if self._ignored is not None:
            seen.pop(self._ignored, None)

        if any(not self._low <= value < self._bound for value in seen):
            count_into(evidence, seen, self._low, self._bound)
            evidence.span = (min(seen), max(seen))
            is_read = not self.is_partial and all(loader.is_whole for loader in self.samples)
            evidence.whole = is_read and self._bound <= MOST_DENSE
            evidence.is_rough = not (evidence.whole and self._has_each_once())

    def _has_each_once(self) -> bool:
        """Whether the counts are those of the stored data."""
        if self._is_rough or len(self._outliers) >= MOST_OUTLIERS:
            return False
        if self._share is not None and not self._share.is_exact(self._ignored):
            return False

        are_distinct = len({loader.dataset_id for loader in self.samples}) == len(self.samples)
        return are_distinct and all(loader.is_one_pass(count) for loader, count in self.samples.items())


def add_bad_values(evidence: Evidence, bad_values: Counter[float]) -> None:
    """With no histogram, the evidence is of the first bad step, and a later one may need a larger size."""
    evidence.is_rough = True
    counts = {value: count for value, count in bad_values.items() if isinstance(value, int)}
    if not evidence.values or not counts:
        return

    evidence.values = sorted({**counts, **dict(evidence.values)}.items())
    evidence.seen = sorted({**counts, **dict(evidence.seen)}.items())
    evidence.distinct = max(evidence.distinct, len(evidence.seen))
