"""The faults of one process: one for each line and bound, with every sample that leads to it."""

from __future__ import annotations

import math
import os
import sys
import traceback
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from torch import Tensor

from ... import callers, record
from ...ops import Op, Violation
from ...record import Attribution, Fault, Line
from ...reporter import causes
from ...swallowed import swallow
from ..data.batch import Field, Handed
from ..data.loader import Loader
from ..records import Blamed, Tally, write_fault
from ..tags import Level, tag_of, unobserved
from .blame import Culprit, culprits, is_mosaic
from .histogram import Histogram, add_bad_values
from .mapped import MappedFiles
from .naming import Naming
from .remainder import DirectCheck, batches_of, bound_follows_batch

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal

MOST_SAMPLES = 10_000
MOST_VALUES = 100
MOST_WARNINGS = 50
# Each graph of a dataset may have a bound of its own.
MOST_BOUNDS_AT_A_LINE = 20


@dataclass
class Entry:
    fault: Fault
    basis: str
    has_stored_counts: bool = False
    """Whether the guard found the whole column in memory, and has counted its values."""
    samples: dict[Hashable, Blamed] = field(default_factory=dict)
    unlisted: int = 0
    is_stored: dict[Any, bool | None] = field(default_factory=dict)
    """For a sample of a loader, whether its own labels hold the bad value."""
    values: Counter[float] = field(default_factory=Counter)
    steps: int = 0
    latest_step: int | None = None
    histogram: Histogram | None = None
    counted_files: set[str] = field(default_factory=set)
    direct: DirectCheck | None = None
    follows_batch: bool = False
    """Whether its bound is a size of the batch, as the number of a graph's nodes is."""

    def borrowers(self) -> set[Hashable]:
        """Mosaic and mixup lend a sample the labels of others, and a different few in each draw."""
        lending = {key[0] for key, is_stored in self.is_stored.items() if is_stored and key[0].draws.vary}
        return {key for key, is_stored in self.is_stored.items() if is_stored is False and key[0] in lending}

    def tally(self) -> Tally:
        borrowers = self.borrowers()
        samples = [sample for key, sample in self.samples.items() if key not in borrowers]
        return Tally(len(samples) + self.unlisted or self.steps, samples, list(self.values), self.basis)


class Faults:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal
        self._entries: dict[tuple[Line, str, int | None], Entry] = {}
        self.mapped_files = MappedFiles()
        self._naming = Naming(rehearsal.session.tracker)
        self.searched: list[Loader] = []
        """The loaders that were read on after the script's error."""
        self.may_list_borrowers = False
        self._warned: set[Hashable] = set()
        self._raised: Entry | None = None
        """A fault on the CPU, whose error the script may yet catch."""

    def add(self, op: Op, violation: Violation, wrong: Tensor | None, args: Any, kwargs: Any) -> None:
        site = callers.lines()[-1]
        alike = [key for key in self._entries if key[:2] == (site, op.name)]
        key = (site, op.name, violation.bound)
        follows_batch = bound_follows_batch(violation)
        if key not in alike and alike:
            is_same_fault = follows_batch and self._entries[alike[-1]].follows_batch
            key = alike[-1] if is_same_fault or len(alike) >= MOST_BOUNDS_AT_A_LINE else key

        is_first = key not in self._entries
        if is_first:
            entry = self._open(op, violation, args, kwargs)
            if entry is None:
                return
            self._entries[key], entry.follows_batch = entry, follows_batch

        self._extend(self._entries[key], violation, wrong)
        if is_first:
            self._rehearsal.write()

    def may_be_caught(self, op: Op, violation: Violation, wrong: Tensor | None, args: Any, kwargs: Any) -> None:
        self._raised = self._open(op, violation, args, kwargs)
        if self._raised is not None:
            self._extend(self._raised, violation, wrong)

    def went_on(self) -> None:
        if self._raised is not None and sys.exc_info()[1] is None:
            self._raised = None

    def failed(self, attached: Fault | None) -> None:
        """An error is ending the process. `attached` is the fault that it brings from a dataset."""
        entry = self._raised
        if attached is not None:
            entry = Entry(attached, "data", steps=1)
            entry.values.update([] if attached.value is None else [attached.value])
            sample, words = attached.attribution.sample, attached.attribution.description
            if sample is not None:
                entry.samples[sample.index] = Blamed(sample, words, None, attached.value)

        if entry is not None:
            self._entries.setdefault((entry.fault.site, entry.fault.op, entry.fault.bound), entry)

    def search_the_rest(self) -> None:
        """After the script's error, reads each unfinished loader for the samples that fail a check as others did."""
        waiting: dict[Loader, list[tuple[Entry, DirectCheck]]] = {}
        for entry in self._entries.values():
            if entry.direct is not None and entry.direct.loader.can_be_finished():
                waiting.setdefault(entry.direct.loader, []).append((entry, entry.direct))

        for loader, checks in waiting.items():
            self.searched.append(loader)
            for entry, check in checks:
                first = check.violation
                entry.histogram = Histogram(first.low, first.bound or 0, first.ignored)
                entry.histogram.samples[loader] = 0

            for batch in batches_of(loader):
                with unobserved():
                    for entry, check in checks:
                        self._apply(entry, check, batch)

    def _apply(self, entry: Entry, check: DirectCheck, batch: Any) -> None:
        assert entry.histogram is not None
        entry.histogram.samples[check.loader] += len(self._rehearsal.recent[-1].notes.origins)
        for violation, wrong in check.apply(batch, list(entry.values), entry.histogram):
            self._extend(entry, violation, wrong)

    def has_raised(self, error: BaseException) -> bool:
        """Whether the error is a fault's own, and not one that came after the script had caught that."""
        if any(record.attached(cause) is not None for cause in causes(error)):
            return True
        if self._raised is None or not isinstance(error, (IndexError, RuntimeError)):
            return False

        site = self._raised.fault.site
        paths = [frame.filename for frame in traceback.extract_tb(error.__traceback__) if frame.lineno == site.line]
        return any(site.path in (path, os.path.abspath(path)) for path in paths)

    def warn(self, op: Op, args: Any, kwargs: Any) -> None:
        key = (callers.lines()[-1], op.name)
        if key in self._warned or len(self._warned) >= MOST_WARNINGS:
            return

        self._warned.add(key)
        fault = self._rehearsal.session.check(op, args, kwargs)
        if fault is not None:
            self._rehearsal.folder.write("warning", fault, len(self._warned))

    def has_borrowers(self) -> bool:
        return any(entry.borrowers() for entry in self._entries.values())

    def write(self) -> None:
        for label, entry in enumerate(list(self._entries.values())):
            histogram = entry.histogram
            if histogram is not None:
                entry.fault.evidence.fillers = sorted(histogram.fillers)
            if histogram is not None and (not entry.has_stored_counts or len(histogram.samples) > 1):
                histogram.fill(entry.fault.evidence, entry.values)
            elif not entry.has_stored_counts:
                add_bad_values(entry.fault.evidence, entry.values)

            tally = entry.tally()
            if len(tally.samples) < len(entry.samples):
                first = tally.samples[0]
                entry.fault.attribution = Attribution(first.sample, first.description)
            write_fault(self._rehearsal.folder, entry.fault, tally, label)

    def _open(self, op: Op, violation: Violation, args: Any, kwargs: Any) -> Entry | None:
        fault = self._rehearsal.session.check(op, args, kwargs, always_search=True)
        if fault is None:
            return None

        tag = tag_of(violation.tensor)
        entry = Entry(fault, "model" if tag.level is Level.MODEL else "data", has_stored_counts=fault.evidence.whole)
        entry.histogram = self._rehearsal.lessons.histogram_of(op.name, violation.bound, tag)
        entry.direct = DirectCheck.of(violation)
        return entry

    def _extend(self, entry: Entry, violation: Violation, wrong: Tensor | None) -> None:
        rehearsal = self._rehearsal
        if entry.latest_step != rehearsal.steps:
            entry.latest_step = rehearsal.steps
            entry.steps += 1

        batches = [source.batch for source in tag_of(violation.tensor).fields if isinstance(source, Field)]
        for batch in batches or self._candidates():
            batch.has_fault = True
        if wrong is None:
            return

        bad = violation.tensor.detach()[wrong].unique(return_counts=True)
        for value, count in zip(*(part[:MOST_VALUES].tolist() for part in bad)):
            if math.isfinite(value) and (value in entry.values or len(entry.values) < MOST_VALUES):
                entry.values[value] += count

        try:
            self._find_samples(entry, violation, wrong)
        except Exception as error:
            swallow(error, "find the samples")

    def _candidates(self) -> list[Handed]:
        """The batch that the model has, or else the two latest, of which one may be prefetched."""
        current = self._rehearsal.step.batch
        return [current] if current is not None else list(self._rehearsal.recent)[:-3:-1]

    def _find_samples(self, entry: Entry, violation: Violation, wrong: Tensor) -> None:
        candidates = self._candidates()
        found = culprits(violation, wrong, candidates)
        if not found and entry.basis == "data" and candidates:
            found = list(self._naming.in_batches(violation, wrong, candidates[0]))
        if not found and not self._rehearsal.step.has_loader:
            found = list(self.mapped_files.culprits(violation))
            self._count_files(entry, violation, found)

        for culprit in found:
            self._blame(entry, culprit, violation)

        # An index that is made of a loader's batch is found in a variable only because that holds the batch.
        is_of_a_batch = any(isinstance(source, Field) for source in tag_of(violation.tensor).fields)
        if not found and entry.basis == "data" and not is_of_a_batch:
            for attribution, value in self._naming.in_variables(violation, wrong):
                if len(entry.samples) < MOST_SAMPLES:
                    sample = attribution.sample
                    self._list(entry, (sample, sample and sample.excerpt), attribution, None, value)

    def _blame(self, entry: Entry, culprit: Culprit, violation: Violation) -> None:
        loader = None if culprit.batch is None else culprit.batch.loader
        key = (loader, culprit.origin.stream if loader else culprit.origin.file, culprit.origin.index)
        if key in entry.samples:
            return
        if len(entry.samples) >= MOST_SAMPLES:
            entry.unlisted += culprit.batch is not None and culprit.batch.is_first_draw
            return

        if loader is not None:
            entry.is_stored[key] = self._naming.is_stored(culprit)
            self.may_list_borrowers |= entry.is_stored[key] is None and is_mosaic(culprit.origin)

        # A packed sample may hold several bad records.
        for at, (attribution, value) in enumerate(self._naming.records(culprit, violation)):
            self._list(entry, (key, at) if at else key, attribution, loader, value)

    def _count_files(self, entry: Entry, violation: Violation, found: list[Culprit]) -> None:
        """A few windows of a file of ids would hide its highest id, and so the size that it needs."""
        for path in {culprit.origin.file for culprit in found if culprit.origin.file} - entry.counted_files:
            entry.counted_files.add(path)
            entry.histogram = entry.histogram or Histogram(violation.low, violation.bound or 0, violation.ignored)
            self.mapped_files.count(path, entry.histogram)

        for culprit in found:
            if culprit.value is not None and len(entry.values) < MOST_VALUES:
                entry.values.setdefault(culprit.value, 1)

    def _list(
        self, entry: Entry, key: Hashable, attribution: Attribution, loader: Loader | None, value: float | None
    ) -> None:
        if attribution.sample is None or key in entry.samples:
            return

        # The tags know better than the guard's search which sample came first.
        if not entry.samples and entry.fault.attribution.sample != attribution.sample:
            first = entry.fault.attribution
            entry.fault.attribution = replace(attribution, step=first.step, batch=first.batch)

        if isinstance(value, float) and value.is_integer() and isinstance(entry.fault.value, int):
            value = int(value)

        entry.samples[key] = Blamed(attribution.sample, attribution.description, loader, value)

        # In a mosaic, every sample takes the bad label sooner or later.
        if not (loader and loader.draws.vary and entry.is_stored.get(key) is False):
            self._rehearsal.progressed()
