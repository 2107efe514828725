"""Finds the sample behind every bad element, by the fields that the tags say it came from."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from ...ops import Violation
from ...samples.fields import field_name
from ...samples.files import IMAGE_FILES
from ...samples.origin import Origin
from ..data.batch import Field, Handed
from ..data.tables import Table
from ..tags import Form, Level, Tag, tag_of

# A model may drop a token at each end of a sequence before it counts positions.
MOST_DROPPED_TOKENS = 2
FEWEST_IN_A_MOSAIC = 3


@dataclass(frozen=True)
class Culprit:
    origin: Origin
    batch: Handed | None
    evidence: str
    field: str
    value: float | None


def culprits(violation: Violation, wrong: Tensor, candidates: list[Handed]) -> list[Culprit]:
    index, tag = violation.tensor.detach(), tag_of(violation.tensor)
    fields = [source for source in tag.fields if isinstance(source, Field)]
    if tag.level is Level.MODEL:
        return list(_by_spoilt_input(index, wrong, fields, is_poisoned=tag.poisoned))

    found: list[Culprit] = []
    for source in tag.fields:
        if isinstance(source, Table):
            found += _in_table(source, index, wrong, tag.form)
        elif source.values is not None:
            found += _in_field(source, index, wrong, tag)

    for batch in [fields[0].batch] if fields else candidates:
        found = found or _by_length(violation, batch)
    return found or _by_sole_owner(fields, violation.value)


def is_mosaic(origin: Origin) -> bool:
    """Whether loading the sample opened several pictures of one kind."""
    pictures = {name for name in origin.opened if name.lower().endswith(IMAGE_FILES)}
    kinds = Counter((os.path.dirname(name), os.path.splitext(name)[1]) for name in pictures)
    return max(kinds.values(), default=0) >= FEWEST_IN_A_MOSAIC


def _sources(stored: Tensor, index: Tensor, wrong: Tensor, form: Form) -> tuple[Tensor, str] | None:
    """Which elements of a field, flattened, the bad ones came from, and how sure that is."""
    flat, bad = stored.reshape(-1), wrong.reshape(-1)
    if form is not Form.VERBATIM:
        if form is Form.MAPPED and flat.numel() == bad.numel() and stored.shape[:1] == index.shape[:1]:
            return bad, "row"
        return _same_rows(stored, wrong)

    held = flat.double() if index.is_floating_point() else flat.double().trunc()
    wanted = index.reshape(-1).double()
    if torch.equal(held, wanted):
        return bad, "content"

    # A value may be bad in one column and fit the table of another.
    if stored.dim() > 1 and held.numel() == wanted.numel() * stored.shape[-1]:
        columns = (held.reshape(-1, stored.shape[-1]) == wanted[:, None]).all(0)
        if columns.any():
            return (bad[:, None] & columns).reshape(-1), "content"

    values = wanted[bad].unique()
    holders = torch.isin(held, values) | (held.isnan() & values.isnan().any())

    # Beside a class, a row may hold coordinates, of which some would be cut down to the same number.
    if stored.is_floating_point() and not index.is_floating_point() and stored.dim() > 1 and stored.numel():
        rows = stored.reshape(-1, stored.shape[-1])
        in_whole_columns = holders & (rows == rows.trunc()).all(0).repeat(len(rows))
        holders = in_whole_columns if in_whole_columns.any() else holders
    return holders, "content"


def _same_rows(stored: Tensor, wrong: Tensor) -> tuple[Tensor, str] | None:
    if not stored.numel() or not stored.dim() or wrong.shape[:1] != stored.shape[:1]:
        return None
    # One image may have as many boxes as the batch has images.
    if stored.dim() > 2 and wrong.dim() == 1:
        return None

    rows = wrong.reshape(len(wrong), -1).any(1)
    return rows.repeat_interleave(stored.numel() // len(stored)), "row"


def _in_table(table: Table, index: Tensor, wrong: Tensor, form: Form) -> Iterator[Culprit]:
    taken = table.taken()
    sources = taken and _sources(taken[1], index, wrong, form)
    if taken is None or sources is None:
        return

    rows, contents = taken
    for element in _first_in_each_row(sources[0], len(rows)):
        row = int(rows[element // (contents.numel() // len(rows))])
        yield Culprit(Origin(row, None, None), None, sources[1], "", contents.reshape(-1)[element].item())


def _first_in_each_row(elements: Tensor, rows: int) -> list[int]:
    if not elements.numel():
        return []

    by_row = elements.reshape(rows, -1)
    firsts = by_row.byte().argmax(1) + torch.arange(rows) * by_row.shape[1]
    return list(firsts[by_row.any(1)].tolist())


def _in_field(source: Field, index: Tensor, wrong: Tensor, tag: Tag) -> list[Culprit]:
    assert source.values is not None
    if tag.edited is None:
        sources = _sources(source.values, index, wrong, tag.form)
    else:
        sources = _sources(tag.edited, index, wrong, Form.VERBATIM)
    if sources is None:
        return []

    # Other samples may hold the same value where a mask hides it.
    elements, evidence = sources
    kept = tag.kept
    if (
        kept is not None
        and kept.numel()
        and (kept.numel() == elements.numel() or kept.shape == source.values.shape[:1])
    ):
        unhidden = elements & kept.reshape(-1).repeat_interleave(elements.numel() // kept.numel())
        elements = unhidden if unhidden.any() else elements
    return _owners(source, elements, evidence)


def _owners(source: Field, elements: Tensor, evidence: str) -> list[Culprit]:
    """A collate function of the user's may sort or pad, so rows are held against the samples' own values."""
    assert source.values is not None
    notes, flat = source.batch.notes, source.values.reshape(-1)
    if not elements.any() or not len(notes.origins):
        return []

    def blamed(owners: Mapping[int, float], evidence: str) -> list[Culprit]:
        name = field_name(source.path)
        return [Culprit(notes.origins[at], source.batch, evidence, name, value) for at, value in owners.items()]

    by_row = {at: flat[element].item() for at, element in _rows(source, elements).items()}
    if notes.in_order or source.path in notes.owners or len(notes.origins) == 1:
        return blamed(by_row, evidence)
    if evidence != "content" or flat.is_floating_point():
        return blamed(by_row, "row")

    values = set(flat[elements].unique().tolist())
    holders = {at: max(origin.extremes & values) for at, origin in enumerate(notes.origins) if origin.extremes & values}
    if by_row and by_row.keys() <= holders.keys():
        return blamed(by_row, evidence)
    if holders:
        return blamed(holders, "value")
    return [] if _is_padding(source.values, elements) else blamed(by_row, "row")


def _rows(source: Field, elements: Tensor) -> dict[int, int]:
    """By each sample's position in the batch, the first of these elements that is its own."""
    assert source.values is not None
    notes, tensor = source.batch.notes, source.values
    if source.path in notes.owners or len(notes.origins) == 1:
        return {notes.owners.get(source.path, 0): int(elements.byte().argmax())}
    if not tensor.dim():
        return {}

    # Graphs' edges are joined side by side.
    ends = list(accumulate(origin.pairs.get(field_name(source.path), 0) for origin in notes.origins))
    if tensor.shape == (2, ends[-1]):
        places = reversed(elements.nonzero().reshape(-1).tolist())
        return {bisect_right(ends, element % ends[-1]): element for element in places}

    firsts = _first_in_each_row(elements, len(tensor))
    width = tensor.numel() // len(tensor)

    # The samples' rows may have been joined end to end.
    ends = list(accumulate(origin.lengths.get(field_name(source.path), 0) for origin in notes.origins))
    if ends[-1] != len(tensor):
        ends = _ends_by_any_length(source, len(tensor))
    if ends:
        return {sum(end <= first // width for end in ends): first for first in reversed(firsts)}

    if len(tensor) == len(notes.origins):
        return {first // width: first for first in firsts}
    if tensor.shape[1:] == (len(notes.origins),):
        return {element % width: element for element in reversed(elements.nonzero().reshape(-1).tolist())}
    return {}


def _ends_by_any_length(source: Field, rows: int) -> list[int]:
    """Collation may have renamed the field."""
    origins = source.batch.notes.origins
    for name in origins[0].lengths:
        ends = list(accumulate(origin.lengths.get(name, 0) for origin in origins))
        if ends[-1] == rows:
            return ends
    return []


def _is_padding(tensor: Tensor, elements: Tensor) -> bool:
    """Whether they all lie in runs at one end of their rows."""
    if tensor.dim() != 2 or tensor.shape[1] == 1:
        return False

    steps = elements.reshape(tensor.shape).int().diff(dim=1)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _by_length(violation: Violation, batch: Handed) -> list[Culprit]:
    """Positions that count up past the end of their table point to the samples that are so long."""
    tensor, origins = violation.tensor, batch.notes.origins
    if violation.position is None or not violation.counts_up:
        return []

    width = tensor.shape[-1]
    column = violation.position % width

    def is_too_long(origin: Origin) -> bool:
        return any(column < length <= width + MOST_DROPPED_TOKENS for length in origin.lengths.values())

    return [Culprit(origin, batch, "length", "", violation.value) for origin in origins if is_too_long(origin)]


def _by_sole_owner(fields: list[Field], value: float | None) -> list[Culprit]:
    """However the index was computed, all that went into it is one sample's."""
    owners = set()
    for source in fields:
        notes = source.batch.notes
        owners.add((source.batch, 0 if len(notes.origins) == 1 else notes.owners.get(source.path)))
    if len(owners) != 1:
        return []

    ((batch, owner),) = owners
    return [] if owner is None else [Culprit(batch.notes.origins[owner], batch, "row", "", value)]


def _by_spoilt_input(index: Tensor, wrong: Tensor, fields: list[Field], *, is_poisoned: bool) -> Iterator[Culprit]:
    """No sample is to blame for what the model makes, unless it made NaN of some samples and not of all."""
    if not index.is_floating_point() or not fields or not index.dim():
        return

    if is_poisoned:
        holding = [source for source in fields if source.values is not None and not source.values.isfinite().all()]
        for source in holding:
            assert source.values is not None
            yield from _owners(source, ~source.values.isfinite().reshape(-1), "content")
        if holding:
            return

    batch = max((source.batch for source in fields), key=lambda each: each.number)
    origins = batch.notes.origins
    if len(origins) and len(index) % len(origins) == 0:
        spoilt = (wrong & ~index.isfinite()).reshape(len(origins), -1).any(1).tolist()
        if not all(spoilt):
            yield from (Culprit(origin, batch, "row", "", None) for origin, is_bad in zip(origins, spoilt) if is_bad)
