"""What the model's steps teach: which fields meet which bounds, and which values they bring."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from torch import Tensor

from ..faults.histogram import Histogram
from ..faults.uses import Use
from ..maths.flow import tensors_in
from ..maths.hollow import filled
from ..tags import Form, Level, Tag, tag_of
from .batch import Field

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal

MOST_HISTOGRAMS = 64


class Lessons:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal
        self._histograms: dict[Hashable, Histogram] = {}

    def reached_model(self, tag: Tag) -> None:
        for source in tag.fields:
            if isinstance(source, Field):
                source.batch.loader.sweep.reached_model(source.batch)
                self._rehearsal.step.batch = source.batch

    def reached_check(self, op: str, uses: list[Use] | None, args: tuple[Any, ...]) -> None:
        if uses is None:
            self._reached_other_check(op, args)

        for use in uses or ():
            tag = tag_of(use.index)
            if tag.level >= Level.MODEL:
                continue

            self.reached_model(tag)
            if tag.built and self._rehearsal.recent:
                self._rehearsal.recent[-1].loader.sweep.is_possible = False
            if use.bound in self._rehearsal.step.counts:
                _stop_sweeping(tag)
            if self._rehearsal.tables.reached_check(tag):
                self._rehearsal.progressed()

            for source in tag.fields:
                if isinstance(source, Field) and source.batch.loader.sweep.learn(source, tag, use):
                    source.batch.loader.restart()
            self._count(op, use, tag)

    def _count(self, op: str, use: Use, tag: Tag) -> None:
        fields = [source for source in tag.fields if isinstance(source, Field)]
        if not fields or use.is_probability or not fields[0].batch.is_first_draw:
            return

        key = _key(op, use.bound, tag)
        if key not in self._histograms and len(self._histograms) < MOST_HISTOGRAMS:
            self._histograms[key] = Histogram(use.low, use.bound, use.ignored)
        histogram = self._histograms.get(key)
        if histogram is None:
            return

        histogram.add_checked(use.index, tag, fields)
        for source in fields:
            loader = source.batch.loader
            is_most_of_it = source.values is not None and 2 * use.index.numel() > source.values.numel()
            if tag.form is Form.VERBATIM and is_most_of_it and source.name in loader.sweep.watches:
                loader.sweep.watches[source.name].histograms.add(histogram)

    def histogram_of(self, op: str, bound: int | None, tag: Tag) -> Histogram | None:
        return self._histograms.get(_key(op, bound, tag))

    def _reached_other_check(self, op: str, args: tuple[Any, ...]) -> None:
        """The sweep cannot tell what would fail this one. The loss from logits never asserts."""
        if op.endswith("with_logits") or "bernoulli" in op:
            return

        for tensor in tensors_in(args):
            _stop_sweeping(tag_of(tensor))

    def python_reads(self, tensor: Tensor) -> None:
        tag = tag_of(tensor)
        self._rehearsal.step.last_read_was_data = tag.level is Level.DATA
        if tag.level is Level.SIMULATED:
            self._rehearsal.step.escape(filled(tensor))
        elif tag.level is Level.DATA and not tensor.is_floating_point():
            # The script may branch on it, or count up to it.
            for source in tag.fields:
                if isinstance(source, Field):
                    source.batch.loader.sweep.learn(source, tag, None)


def _stop_sweeping(tag: Tag) -> None:
    for source in tag.fields:
        if isinstance(source, Field):
            source.batch.loader.sweep.is_possible = False


def _key(op: str, bound: int | None, tag: Tag) -> Hashable:
    return op, bound, frozenset(source.name for source in tag.fields if isinstance(source, Field))
