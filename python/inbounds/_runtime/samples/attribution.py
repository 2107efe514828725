"""Traces a bad value back to a sample, strongest evidence first. It runs only after a failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor

from ..ops import Violation
from ..record import Attribution, Sample
from .batches import Batch
from .fields import field_name
from .lookups import being_fetched
from .origin import Origin

# How many batches a loader may be ahead of the model. detectron2 regroups single images into batches.
LONGEST_PREFETCH = 24
BATCHES_SEARCHED_BY_LENGTH = 3
# A model may drop a token at each end of a sequence before it counts positions.
MOST_DROPPED_TOKENS = 2
MOST_COMPARED_VALUES = 1000
MOST_LISTED_INDICES = 64

EVIDENCE = {
    "fetch": "certain: it was being loaded",
    "content": "certain: the bad tensor is this batch's {field}",
    "length": "likely: it alone is longer than the table",
    "value": "likely: its {field} holds this value",
    "row": "likely: the bad tensor is this batch's {field}, and collation probably kept the order",
    "guess": "a guess from the row alone; the batch held {batch}",
}


@dataclass(frozen=True)
class _Bad:
    """The offending element, in a copy of its tensor on the CPU."""

    tensor: Tensor
    position: int
    value: float | None
    bound: int | None


@dataclass(frozen=True)
class _Clue:
    batch: Batch
    position: int
    evidence: str
    field: str = ""

    @property
    def origin(self) -> Origin:
        return self.batch.notes.origins[self.position]


def attribute(violation: Violation, batches: Sequence[Batch]) -> Attribution:
    loading = being_fetched()
    if loading is not None:
        return Attribution(Sample(loading.index, loading.file, "fetch"), _describe(loading, EVIDENCE["fetch"]))
    if not batches:
        return Attribution()

    reached = batches[:-1] if len(batches) > 1 and batches[-1].is_ahead else batches
    clue = None
    if violation.position is not None:
        bad = _Bad(violation.tensor.detach().cpu(), violation.position, violation.value, violation.bound)
        clue = _by_content(bad, batches) or _by_length(bad, reached) or _by_value(bad, reached) or _by_row(bad, reached)

    batch = reached[-1] if clue is None else clue.batch
    indices = [origin.index for origin in batch.notes.origins]
    if clue is None:
        return Attribution(step=batch.step, batch=indices)

    listed = ", ".join(map(str, indices[:MOST_LISTED_INDICES]))
    reason = EVIDENCE[clue.evidence].format(field=clue.field or "own field", batch=listed)
    sample = Sample(clue.origin.index, clue.origin.file, clue.evidence)
    return Attribution(sample, _describe(clue.origin, reason), batch.step, indices)


def _describe(origin: Origin, reason: str) -> str:
    place = f"position {origin.index} in {origin.stream}" if origin.stream else f"index {origin.index}"
    if origin.file:
        place += ", " + origin.file
    return f"{place} ({reason})"


def _by_content(bad: _Bad, batches: Sequence[Batch]) -> _Clue | None:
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


def _by_length(bad: _Bad, batches: Sequence[Batch]) -> _Clue | None:
    """Positions that count up past the end of their table point to the one sample that is so long."""
    tensor = bad.tensor
    if not tensor.dim() or bad.bound is None or tensor.is_floating_point() or bad.value != bad.bound:
        return None

    width = tensor.shape[-1]
    row, column = divmod(bad.position, width)
    counted = tensor.reshape(-1, width)[row, : column + 1]
    if column < 2 or not torch.equal(counted - counted[0], torch.arange(column + 1, dtype=tensor.dtype, device="cpu")):
        return None

    def is_too_long(origin: Origin) -> bool:
        return any(column < length <= width + MOST_DROPPED_TOKENS for length in origin.lengths.values())

    for batch in batches[-BATCHES_SEARCHED_BY_LENGTH:]:
        longer = [position for position, origin in enumerate(batch.notes.origins) if is_too_long(origin)]
        if len(longer) == 1:
            return _Clue(batch, longer[0], "length")
    return None


@dataclass
class _History:
    """One field, over all the batches that are kept."""

    values: set[float]
    clue: _Clue | None = None
    """The first sample to hold the bad value in it."""
    age: int = 0
    """How many batches came after that sample's."""


def _by_value(bad: _Bad, batches: Sequence[Batch]) -> _Clue | None:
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


def _by_row(bad: _Bad, batches: Sequence[Batch]) -> _Clue | None:
    size = len(batches[-1].notes.origins)
    if not size or not bad.tensor.dim() or len(bad.tensor) % size:
        return None
    return _Clue(batches[-1], bad.position // (bad.tensor.numel() // size), "guess")


def _clue(batch: Batch, path: str, element: int, value: float | None, evidence: str) -> _Clue | None:
    """A collate function of the user's may sort or drop samples, so the row is held against the samples' values."""
    notes, name = batch.notes, field_name(path)
    owner = _owner(batch, path, element)
    holders = [position for position, origin in enumerate(notes.origins) if value in origin.extremes]

    if owner is None:
        return _Clue(batch, holders[0], "value", name) if holders else None

    order_is_known = notes.in_order or path in notes.owners or len(notes.origins) == 1
    if order_is_known or holders == [owner]:
        return _Clue(batch, owner, evidence, name)
    if holders:
        return _Clue(batch, owner if owner in holders else holders[0], "value", name)
    return _Clue(batch, owner, "row" if evidence == "content" else evidence, name)


def _owner(batch: Batch, path: str, element: int) -> int | None:
    """The position in the batch of the sample that gave one element of a field."""
    tensor, origins = batch.fields[path], batch.notes.origins
    if path in batch.notes.owners or len(origins) == 1:
        return batch.notes.owners.get(path, 0)
    if not tensor.dim() or not origins:
        return None

    # The samples' rows may have been joined end to end.
    row: int = element // (tensor.numel() // len(tensor))
    lengths = [origin.lengths.get(field_name(path), 0) for origin in origins]
    if sum(lengths) == len(tensor):
        return next(position for position, end in enumerate(accumulate(lengths)) if row < end)

    # Padded sequences may be laid out either way. A square tensor is taken to have the batch first.
    if len(tensor) == len(origins):
        return row
    if tensor.shape[1:] == (len(origins),):
        return element % len(origins)
    return None
