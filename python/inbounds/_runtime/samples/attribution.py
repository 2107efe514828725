"""Finds the sample of a recent batch that gave a bad value, strongest evidence first."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor

from ..ops import Violation
from .batches import Batch
from .cells import WIDEST_BOX
from .fields import field_name
from .origin import Origin
from .padding import is_padding

# How many batches a loader may be ahead of the model. detectron2 regroups single images into batches.
LONGEST_PREFETCH = 24
BATCHES_SEARCHED_BY_LENGTH = 3
# A model may drop a token at each end of a sequence before it counts positions.
MOST_DROPPED_TOKENS = 2
MOST_COMPARED_VALUES = 1000

EVIDENCE = {
    "fetch": "certain: it was being loaded",
    "content": "certain: the bad tensor is this batch's {field}",
    "length": "likely: it is longer than the table",
    "value": "likely: its {field} holds this value",
    "row": "likely: the bad tensor is this batch's {field}, and collation probably kept the order",
    "guess": "a guess; the batch held {batch}",
}


@dataclass(frozen=True)
class _Bad:
    """The offending element, in a copy of its tensor on the CPU."""

    tensor: Tensor
    position: int
    value: float | None
    bound: int | None


@dataclass(frozen=True)
class Clue:
    batch: Batch
    position: int
    evidence: str
    field: str = ""
    path: str | None = None
    """Of the batch field that holds the value. None if the value was computed from the sample."""
    is_padding: bool = False
    coordinate: float | None = None

    @property
    def origin(self) -> Origin:
        return self.batch.notes.origins[self.position]


def reached(batches: Sequence[Batch]) -> Sequence[Batch]:
    """Those that the model has been given."""
    return batches[:-1] if len(batches) > 1 and batches[-1].is_ahead else batches


def find_clue(violation: Violation, batches: Sequence[Batch]) -> Clue | None:
    if violation.position is None:
        return None

    bad = _Bad(violation.tensor.detach().cpu(), violation.position, violation.value, violation.bound)
    given = reached(batches)

    # A probability comes from the model, so its row says nothing unless the sample itself is spoilt.
    if violation.noun in ("probability", "rate"):
        return _by_content(bad, batches) or _by_nan(bad, given[-1]) or _by_full_mask(bad, given[-1])

    # Positions are made from a length, and any field may hold one of them by chance.
    if violation.counts_up:
        clue = _by_length(bad, given)
        if clue is not None or violation.noun == "id":
            return clue or _by_content(bad, batches)

    stored = _by_content(bad, batches) or _by_scaling(bad, given[-1]) or _by_value(bad, given)
    return stored or _by_excess(bad, given[-1]) or _by_row(bad, given)


def _by_content(bad: _Bad, batches: Sequence[Batch]) -> Clue | None:
    # One number may equal an unrelated field by chance, so it counts as a value and not as content.
    if bad.tensor.numel() <= 1:
        return None

    clues = []
    for batch in batches:
        for path, field in batch.fields.items():
            if not _same_numbers(field, bad.tensor):
                continue
            clue = _clue(batch, path, bad.position, bad.value, "content")
            if clue is not None:
                clues.append(clue)
    if not clues:
        return None

    # An earlier batch with the same content went through, so the latest is the likeliest.
    if len({clue.origin.index for clue in clues}) > 1:
        return replace(clues[-1], evidence="value")
    return clues[-1]


def _same_numbers(one: Tensor, other: Tensor) -> bool:
    return bool(one.numel() == other.numel() and torch.equal(one.reshape(-1).double(), other.reshape(-1).double()))


def _by_length(bad: _Bad, batches: Sequence[Batch]) -> Clue | None:
    """Positions that count up past the end of their table point to the one sample that is so long."""
    width = bad.tensor.shape[-1]
    column = bad.position % width

    def is_too_long(origin: Origin) -> bool:
        return any(column < length <= width + MOST_DROPPED_TOKENS for length in origin.lengths.values())

    for batch in batches[-BATCHES_SEARCHED_BY_LENGTH:]:
        origins = batch.notes.origins
        longer = [position for position, origin in enumerate(origins) if is_too_long(origin)]
        if longer and (len(longer) < len(origins) or len(origins) == 1):
            return Clue(batch, longer[0], "length")
    return None


def _by_nan(bad: _Bad, batch: Batch) -> Clue | None:
    if bad.value is None or math.isfinite(bad.value):
        return None

    for path, field in batch.fields.items():
        spoilt = (field.isnan() | field.isposinf()).reshape(-1).nonzero() if field.is_floating_point() else []
        owner = _owner(batch, path, int(spoilt[0])) if len(spoilt) else None
        if owner is not None:
            return Clue(batch, owner, "value", field_name(path) or "input", path)
    return None


def _by_scaling(bad: _Bad, batch: Batch) -> Clue | None:
    """A detector turns a column of coordinates from 0 to 1 into the cells of a grid."""
    if not bad.bound or bad.tensor.dim() != 1 or bad.tensor.is_floating_point():
        return None

    for path, field in batch.fields.items():
        if not field.is_floating_point() or field.dim() != 2 or len(field) != len(bad.tensor):
            continue
        for column in range(min(field.shape[1], WIDEST_BOX)):
            if torch.equal((field[:, column] * bad.bound).long(), bad.tensor.long()):
                owner = _owner(batch, path, bad.position * field.shape[1])
                fraction = round(float(field[bad.position, column]), 6)
                return None if owner is None else Clue(batch, owner, "value", "coordinate", coordinate=fraction)
    return None


def _by_excess(bad: _Bad, batch: Batch) -> Clue | None:
    """The value was computed, and just one sample holds numbers that are past the bound."""
    if bad.bound is None or bad.value is None or bad.value < 0 or len(batch.notes.origins) < 2:
        return None

    origins = enumerate(batch.notes.origins)
    beyond = [position for position, origin in origins if max(origin.extremes, default=0) >= bad.value]
    return Clue(batch, beyond[0], "guess") if len(beyond) == 1 else None


@dataclass
class _History:
    """One field, over all the batches that are kept."""

    values: set[float]
    clue: Clue | None = None
    """The first sample to hold the bad value in it."""
    age: int = 0
    """How many batches came after that sample's."""


def _by_value(bad: _Bad, batches: Sequence[Batch]) -> Clue | None:
    """An unrelated field may hold the same number, so the field must also look like the bad tensor's source."""
    wanted = set(bad.tensor.unique()[:MOST_COMPARED_VALUES].tolist())

    histories: dict[str, _History] = {}
    holding = []
    for number, batch in enumerate(batches, 1):
        for path, field in batch.fields.items():
            if not _is_whole_numbers(field):
                continue

            name = field_name(path) or "field " + path.split("/")[0 if path in batch.notes.owners else -1]
            history = histories.setdefault(name, _History(set()))
            history.values.update(field.unique().tolist())

            elements = (field.reshape(-1).double() == bad.value).nonzero().reshape(-1)
            if history.clue is not None or not len(elements):
                continue
            clue = _clue(batch, path, int(elements[0]), bad.value, "value")
            if clue is not None:
                history.clue = replace(clue, field=name.strip())
                history.age = len(batches) - number
                holding.append(history)

    sources = [history for history in holding if _could_be_source(history, wanted, bad.bound)]
    samples = {(history.age, history.clue.position) for history in sources if history.clue is not None}
    return sources[0].clue if len(samples) == 1 else None


def _is_whole_numbers(field: Tensor) -> bool:
    if field.is_floating_point():
        return bool(torch.equal(field, field.round()))
    return bool(field.dtype != torch.bool)


def _could_be_source(history: _History, wanted: set[float], bound: int | None) -> bool:
    if history.age > LONGEST_PREFETCH:
        return False

    # Another value past the bound would have failed already.
    if bound is not None and any(value >= bound for value in history.values - wanted):
        return False

    return 2 * len(history.values & wanted) >= len(wanted)


def _by_full_mask(bad: _Bad, batch: Batch) -> Clue | None:
    """A sample whose own mask rules out every choice has none to draw, while the others have."""
    if bad.tensor.dim() != 2 or len(bad.tensor) != len(batch.notes.origins):
        return None

    is_spoilt = ~(bad.tensor.sum(1) > 0)
    row = bad.position // bad.tensor.shape[1]
    if is_spoilt.all() or not is_spoilt[row]:
        return None

    for field in batch.fields.values():
        is_mask = field.dtype == torch.bool and field.shape == bad.tensor.shape
        if is_mask and torch.equal((field == field[row, 0]).all(1), is_spoilt):
            return Clue(batch, row, "guess")
    return None


def _by_row(bad: _Bad, batches: Sequence[Batch]) -> Clue | None:
    batch, size = batches[-1], len(batches[-1].notes.origins)
    if not size or not bad.tensor.dim():
        return None

    # Targets that were joined end to end have a row for each object.
    row = bad.position // (bad.tensor.numel() // len(bad.tensor))
    for path, field in batch.fields.items():
        if field.dim() and len(field) == len(bad.tensor) != size and path not in batch.notes.owners:
            owner = _owner(batch, path, row * (field.numel() // len(field)))
            if owner is not None:
                return Clue(batch, owner, "guess")

    if len(bad.tensor) % size:
        return None
    return Clue(batch, bad.position // (bad.tensor.numel() // size), "guess")


def _clue(batch: Batch, path: str, element: int, value: float | None, evidence: str) -> Clue | None:
    """A collate function of the user's may sort or drop samples, so the row is held against the samples' values."""
    notes, name = batch.notes, field_name(path)
    owner = _owner(batch, path, element)
    holders = [position for position, origin in enumerate(notes.origins) if value in origin.extremes]

    if is_padding(batch, path, value):
        return Clue(batch, owner or 0, evidence, name, path, is_padding=True)
    if owner is None:
        return Clue(batch, holders[0], "value", name, path) if holders else None

    order_is_known = notes.in_order or path in notes.owners or len(notes.origins) == 1
    if order_is_known or holders == [owner]:
        return Clue(batch, owner, evidence, name, path)
    if holders:
        return Clue(batch, owner if owner in holders else holders[0], "value", name, path)
    return Clue(batch, owner, "row" if evidence == "content" else evidence, name, path)


def _owner(batch: Batch, path: str, element: int) -> int | None:
    """The position in the batch of the sample that gave one element of a field."""
    tensor, origins = batch.fields[path], batch.notes.origins
    if path in batch.notes.owners or len(origins) == 1:
        return batch.notes.owners.get(path, 0)
    if not tensor.dim() or not origins:
        return None

    # The samples' rows may have been joined end to end.
    row: int = element // (tensor.numel() // len(tensor))
    names = [name for name in origins[0].lengths if name.split("#")[0] == field_name(path)]
    for name in reversed(names):
        lengths = [origin.lengths.get(name, 0) for origin in origins]
        if sum(lengths) == len(tensor):
            return next(position for position, end in enumerate(accumulate(lengths)) if row < end)

    # Padded sequences may be laid out either way. A square tensor is taken to have the batch first.
    if len(tensor) == len(origins):
        return row
    if tensor.shape[1:] == (len(origins),):
        return element % len(origins)
    return None
