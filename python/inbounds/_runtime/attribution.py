"""Traces a bad value back to a sample, strongest evidence first. It runs only after a failure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .batches import Batch, being_fetched
from .preconditions import Violation
from .samples import Origin, field_name

# How many batches a loader may be ahead of the model. detectron2 regroups single images into batches.
LONGEST_PREFETCH = 24

EVIDENCE = {
    "fetch": "certain: it was being loaded",
    "content": "certain: the bad tensor is this batch's {field}",
    "length": "likely: it alone is longer than the table",
    "value": "likely: its {field} holds this value",
    "row": "likely: the bad tensor is this batch's {field}, and collation probably kept the order",
    "guess": "a guess from the row alone; the batch held {batch}",
}


class Clue(NamedTuple):
    batch: Batch
    position: int
    evidence: str
    field: str = ""


def _owner(batch: Batch, path: str, element: int) -> int | None:
    """The position in the batch of the sample that gave one element of a field."""
    tensor, origins = batch.fields[path], batch.notes.origins
    if path in batch.notes.owners or len(origins) == 1:
        return batch.notes.owners.get(path, 0)
    if not tensor.dim() or not origins:
        return None
    row = element // (tensor.numel() // len(tensor))
    lengths = [origin.lengths.get(field_name(path), 0) for origin in origins]
    if sum(lengths) == len(tensor):
        return next(at for at in range(len(lengths)) if row < sum(lengths[: at + 1]))
    # A square tensor of padded sequences may be laid out either way.
    return (
        row if len(tensor) == len(origins) else element % len(origins) if tensor.shape[1:] == (len(origins),) else None
    )


def _clue(batch: Batch, path: str, element: int, value: float | None, evidence: str) -> Clue | None:
    """A collate function of the user's may sort or drop samples, so the row is held against the samples' values."""
    owner, notes, name = _owner(batch, path, element), batch.notes, field_name(path)
    holders = [at for at, origin in enumerate(notes.origins) if value in origin.extremes]
    is_known = notes.in_order or path in notes.owners or len(notes.origins) == 1
    if owner is not None and (is_known or holders == [owner]):
        return Clue(batch, owner, evidence, name)
    if holders:
        return Clue(batch, owner if owner is not None and owner in holders else holders[0], "value", name)
    return None if owner is None else Clue(batch, owner, "row" if evidence == "content" else evidence, name)


def _by_content(bad: Tensor, violation: Violation, batches: Sequence[Batch]) -> Clue | None:
    # One number may equal an unrelated field by chance, so it counts as a value and not as content.
    clues = [
        _clue(batch, path, violation.position, violation.value, "content")
        for batch in (batches if bad.numel() > 1 else ())
        for path, field in batch.fields.items()
        if field.numel() == bad.numel() and torch.equal(field.reshape(-1).double(), bad.reshape(-1).double())
    ]
    found = [clue for clue in clues if clue is not None]
    if not found:
        return None
    # An earlier batch with the same content went through, so the latest is the likeliest.
    samples = {clue.batch.notes.origins[clue.position].index for clue in found}
    return found[-1] if len(samples) == 1 else found[-1]._replace(evidence="value")


def _by_length(bad: Tensor, violation: Violation, batches: Sequence[Batch]) -> Clue | None:
    if not bad.dim() or violation.bound is None or bad.is_floating_point() or violation.value != violation.bound:
        return None
    row, column = divmod(violation.position, bad.shape[-1])
    counted = bad.reshape(-1, bad.shape[-1])[row, : column + 1]
    if column < 2 or not torch.equal(counted - counted[0], torch.arange(column + 1, dtype=bad.dtype, device="cpu")):
        return None
    for batch in batches[-3:]:
        longer = [
            at
            for at, origin in enumerate(batch.notes.origins)
            if any(column < size <= bad.shape[-1] + 2 for size in origin.lengths.values())
        ]
        if len(longer) == 1:
            return Clue(batch, longer[0], "length")
    return None


def _by_value(bad: Tensor, violation: Violation, batches: Sequence[Batch]) -> Clue | None:
    """An unrelated field may hold the same number, so the field must also look like the bad tensor's source."""
    wanted, bound = set(bad.unique()[:1000].tolist()), violation.bound
    seen: dict[str, set[float]] = {}
    clues: dict[str, tuple[int, Clue]] = {}
    for age, batch in zip(range(len(batches) - 1, -1, -1), batches):
        for path, field in batch.fields.items():
            if field.dtype == torch.bool or (field.is_floating_point() and not torch.equal(field, field.round())):
                continue
            name = field_name(path) or "field " + path.split("/")[-1 if path not in batch.notes.owners else 0]
            seen.setdefault(name, set()).update(field.unique().tolist())
            elements = (field.reshape(-1).double() == violation.value).nonzero().reshape(-1)
            clue = _clue(batch, path, int(elements[0]), violation.value, "value") if len(elements) else None
            if clue is not None:
                clues.setdefault(name, (age, clue._replace(field=name.strip())))

    def could_be_source(name: str) -> bool:
        would_have_failed = bound is not None and any(value >= bound for value in seen[name] - wanted)
        is_recent = clues[name][0] <= LONGEST_PREFETCH
        return is_recent and not would_have_failed and 2 * len(seen[name] & wanted) >= len(wanted)

    found = [clues[name] for name in clues if could_be_source(name)]
    return found[0][1] if len({(age, clue.position) for age, clue in found}) == 1 else None


def _by_row(bad: Tensor, violation: Violation, batches: Sequence[Batch]) -> Clue | None:
    size = len(batches[-1].notes.origins)
    if not size or not bad.dim() or len(bad) % size:
        return None
    return Clue(batches[-1], violation.position // (bad.numel() // size), "guess")


def _record(origin: Origin, evidence: str, field: str, batch: list[int]) -> dict[str, Any]:
    place = f"position {origin.index} in {origin.stream}" if origin.stream else f"index {origin.index}"
    reason = EVIDENCE[evidence].format(field=field or "own field", batch=", ".join(map(str, batch[:64])))
    description = f"{place}{', ' + origin.file if origin.file else ''} ({reason})"
    return {"index": origin.index, "file": origin.file, "evidence": evidence, "description": description}


def attribute(violation: Violation, batches: Sequence[Batch]) -> dict[str, Any]:
    """The `sample`, `step` and `batch` of a fault's record."""
    loading = being_fetched()
    if loading is not None:
        return {"sample": _record(loading, "fetch", "", [])}
    if not batches:
        return {}
    reached = batches[:-1] if len(batches) > 1 and batches[-1].is_ahead else batches
    bad = violation.tensor.detach().cpu()
    searches = [(_by_content, batches), (_by_length, reached), (_by_value, reached), (_by_row, reached)]
    clues = (method(bad, violation, among) for method, among in searches if violation.position >= 0)
    clue = next(filter(None, clues), None)
    batch = clue.batch if clue else reached[-1]
    indices = [origin.index for origin in batch.notes.origins]
    sample = clue and _record(batch.notes.origins[clue.position], clue.evidence, clue.field, indices)
    return {"sample": sample, "step": batch.step, "batch": indices}
