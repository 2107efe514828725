"""Tells a batch that could fail a check from one that cannot, without running the model.

A few steps show which fields reach which bounds. The sweep never accuses: it only spares the model the batches that
hold nothing new.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..faults.histogram import Histogram
from ..faults.uses import Use
from ..tags import Form, Tag
from .batch import Contents, Field, Handed

if TYPE_CHECKING:
    from .loader import Loader

STEPS_TO_LEARN = 3
PASSES_TO_BE_HARMLESS = 3
MOST_KNOWN_VALUES = 200_000
MOST_PENDING = 512
# The last dimension of an image is not a set of columns.
MOST_COLUMNS = 64
# A value and its column are one number, which must be exact as a float.
COLUMN_SPAN = 1 << 16


@dataclass(eq=False)
class Watch:
    """One field that reaches a check."""

    is_mapped: bool = False
    """If so, only the model can say which values fit."""
    is_chosen: bool = False
    """If so, a value that has passed may just not have been picked."""
    bounds: set[int] = field(default_factory=set)
    ignored: set[int] | None = None
    is_probability: bool = False
    passed: Counter[float] = field(default_factory=Counter)
    ceilings: dict[int, int] = field(default_factory=dict)
    """By column, the least bound that it can have, where a field feeds several tables."""
    histograms: set[Histogram] = field(default_factory=set)
    """Of the checks that get the field as it is."""

    def unproven(self, tensor: Tensor) -> list[float]:
        """The values that are not known to fit, each joined with its column."""
        if not tensor.numel():
            return []

        values = tensor.double() if tensor.is_floating_point() else tensor.long()
        has_columns = values.dim() == 2 or (values.dim() > 2 and values.shape[-1] <= MOST_COLUMNS)
        values = values.reshape(-1, values.shape[-1] if has_columns else 1)

        outside = torch.ones_like(values, dtype=torch.bool) if self.is_mapped else self._outside(values)
        if not outside.any():
            return []

        keys = (values.double() * COLUMN_SPAN + torch.arange(values.shape[1]) % COLUMN_SPAN)[outside]
        return [key for key in keys.unique().tolist() if self.passed[key] < PASSES_TO_BE_HARMLESS]

    def _outside(self, values: Tensor) -> Tensor:
        if self.is_probability:
            return ~((values >= 0) & (values <= 1))

        least = min(self.bounds)
        ceiling = (
            torch.tensor([self.ceilings.get(at, least) for at in range(values.shape[1])]) if self.ceilings else least
        )
        outside = ~((values >= 0) & (values < ceiling))
        for ignored in self.ignored or ():
            outside &= values != ignored
        return outside

    def let_pass(self, keys: list[float]) -> None:
        if self.is_chosen or len(self.passed) > MOST_KNOWN_VALUES:
            return

        self.passed.update(keys)
        if self.is_mapped or self.is_probability or len(self.bounds) < 2:
            return

        for key in keys:
            value, column = divmod(key, COLUMN_SPAN)
            above = [bound for bound in self.bounds if bound > value >= 0]
            if above and column == int(column) and self.passed[key] and not self.ignored:
                self.ceilings[int(column)] = max(min(above), self.ceilings.get(int(column), 0))


class Sweep:
    def __init__(self) -> None:
        self.is_possible = True
        self.checked: set[Hashable] = set()
        """The names of the fields that reach a check in any form."""
        self.watches: dict[Hashable, Watch] = {}

        self._pending: deque[Handed] = deque(maxlen=MOST_PENDING)
        self._retired = 0
        self._follows_shapes = False
        self._shapes: set[Hashable] = set()
        self._longest: dict[Hashable, int] = {}

    def learn(self, source: Field, tag: Tag, use: Use | None) -> bool:
        """A field has reached a check, or Python if there is no `use`. Whether that is news."""
        is_news = source.name not in self.checked and use is not None
        if use is not None:
            self.checked.add(source.name)

        is_mapped = use is None or (tag.form is Form.MAPPED)
        if tag.form is Form.MIXED or source.values is None or (is_mapped and tag.chosen and use is not None):
            self.is_possible = self.is_possible and use is None
            return is_news

        watch = self.watches.setdefault(source.name, Watch())
        watch.is_mapped |= is_mapped
        if use is None:
            return False

        if use.bound not in watch.bounds and watch.bounds and source.batch.number > 1:
            # A bound that follows the batch, as a graph's nodes do, is known only to the model.
            is_news = is_news or self.is_possible
            self.is_possible = False

        ignored = set() if use.ignored is None else {use.ignored}
        watch.ignored = ignored if watch.ignored is None else watch.ignored & ignored
        watch.is_chosen |= tag.chosen
        watch.is_probability |= use.is_probability
        watch.bounds.add(use.bound)
        self._follows_shapes |= use.bound in source.batch.sides
        return is_news

    def reached_model(self, batch: Handed) -> None:
        """Frameworks prefetch, so a batch has passed only once a later one is with the model."""
        while self._pending and self._pending[0].number < batch.number:
            earlier = self._pending.popleft()
            self._retired += 1
            if not earlier.has_fault:
                self._let_pass(earlier)

    def _let_pass(self, batch: Handed) -> None:
        for watch, keys in batch.novelties:
            watch.let_pass(keys)
        for side, size in batch.longer_sides.items():
            self._longest[side] = max(size, self._longest.get(side, 0))
        self._shapes |= batch.shapes
        batch.novelties = []

    def is_ready(self) -> bool:
        return self.is_possible and self._retired >= STEPS_TO_LEARN

    def novelties(self, contents: Contents) -> list[tuple[Watch, list[float]]]:
        watched = [(self.watches.get(name), contents.tensors[path]) for path, name in contents.names.items()]
        found = [(watch, watch.unproven(tensor)) for watch, tensor in watched if watch is not None]
        return [(watch, keys) for watch, keys in found if keys]

    def longer_sides(self, contents: Contents) -> dict[Hashable, int]:
        longer: dict[Hashable, int] = {}
        for path, tensor in contents.tensors.items():
            for dim, size in enumerate(tensor.shape):
                side = (contents.names[path], dim)
                if size > max(self._longest.get(side, 0), longer.get(side, 0)):
                    longer[side] = size
        return longer

    def has_new_form(self, contents: Contents) -> bool:
        """A new field, a first empty one, or NaN."""
        is_new = not contents.is_understood
        for path, tensor in contents.tensors.items():
            is_new = is_new or self._shape(contents, path) not in self._shapes
            if not is_new and tensor.is_floating_point():
                is_new = not tensor.sum(dtype=torch.float32).isfinite()
        return is_new

    def _shape(self, contents: Contents, path: str) -> Hashable:
        tensor = contents.tensors[path]
        return contents.names[path], tensor.shape if self._follows_shapes else tensor.numel() == 0

    def count(self, contents: Contents, loader: Loader) -> None:
        """The checks will not see this batch, and their counts should still be of the whole dataset."""
        counted = set()
        for path, name in contents.names.items():
            for histogram in self.watches[name].histograms if name in self.watches else ():
                histogram.add(contents.tensors[path])
                counted.add(histogram)

        for histogram in counted:
            histogram.samples[loader] += len(contents.notes.origins)

    def handed(self, batch: Handed, contents: Contents) -> None:
        batch.shapes = {self._shape(contents, path) for path in contents.tensors} if self.is_possible else set()
        self._pending.append(batch)
