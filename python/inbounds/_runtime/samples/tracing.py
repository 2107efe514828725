"""Follows a bad value back from its op: to a field of a batch, a sample, and the user's own record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from ..ops import Violation
from ..record import Attribution
from ..swallowed import swallow
from . import columns, identity, manual
from .attribution import EVIDENCE, Clue, find_clue, reached
from .batches import Batch
from .columns import Column
from .fields import field_name
from .identity import Identity
from .lookups import being_fetched
from .origin import Origin

MOST_LISTED_INDICES = 64
ROWS_MEASURED = 1000


@dataclass
class Trace:
    attribution: Attribution = field(default_factory=Attribution)
    source: str = "unknown"
    """What holds the value: "field", "padding", "computed" (nothing in the batch does) or "unknown"."""
    name: str = ""
    """Of the field or the variable."""
    history: list[Tensor] = field(default_factory=list)
    """The field in the recent batches, the faulty one last."""
    column: Column | None = None
    dataset: Any = None
    coordinate: float | None = None
    """The stored fraction that the index was scaled from."""


def trace(violation: Violation, batches: Sequence[Batch]) -> Trace:
    loading = being_fetched()
    if loading is not None:
        return Trace(_attribution(identity.plainly(loading), "fetch", EVIDENCE["fetch"]), "field")

    clue = find_clue(violation, batches) if batches else None
    if clue is not None:
        return _in_batch(clue, violation, batches)

    found = _in_variables(violation) if violation.position is not None else None
    if not batches:
        return found or Trace()

    # With a loader running, only a whole batch that is found elsewhere shows that it is not the source.
    if found is not None and found.attribution.sample is not None and found.attribution.sample.evidence == "content":
        return found
    latest = reached(batches)[-1]
    return Trace(Attribution(step=latest.step, batch=_indices(latest)), "computed" if latest.fields else "unknown")


def _indices(batch: Batch) -> list[int]:
    return [origin.index for origin in batch.notes.origins]


def _in_batch(clue: Clue, violation: Violation, batches: Sequence[Batch]) -> Trace:
    batch = clue.batch
    found = Trace(Attribution(step=batch.step, batch=_indices(batch)), "computed", dataset=batch.dataset())
    found.coordinate = clue.coordinate

    if clue.path is not None:
        found.source = "padding" if clue.is_padding else "field"
        found.name = field_name(clue.path)
        found.history = _history(clue, batches)
    if clue.is_padding:
        return found
    if clue.evidence == "length" and _are_all_as_long(found.dataset, violation.bound):
        return found

    who = identity.plainly(clue.origin)
    try:
        value = violation.value if found.source == "field" else None
        who = identity.identify(clue.origin, found.dataset, value, found.name)
    except Exception as error:
        swallow(error, "find the record")

    listed = ", ".join(map(str, found.attribution.batch[:MOST_LISTED_INDICES]))
    reason = EVIDENCE[clue.evidence].format(field=clue.field or "own field", batch=listed)
    found.attribution = _attribution(who, clue.evidence, reason, batch)
    found.column = who.column
    return found


def _history(clue: Clue, batches: Sequence[Batch]) -> list[Tensor]:
    def is_same_field(batch: Batch, path: str) -> bool:
        # A field that is passed on sample by sample has a path for each.
        return path == clue.path or (
            path in batch.notes.owners and field_name(path) == field_name(clue.path or "") != ""
        )

    history = []
    for batch in batches:
        if batch.dataset() is clue.batch.dataset():
            history += [tensor for path, tensor in batch.fields.items() if is_same_field(batch, path)]
        if batch is clue.batch:
            break
    return history


def _are_all_as_long(dataset: Any, bound: int | None) -> bool:
    """With one sample in a batch, only the dataset shows whether it stands out."""
    if dataset is None or bound is None:
        return False

    dataset, _ = columns.innermost(dataset, 0)
    for column in columns.of_dataset(dataset):
        rows = [column.cell(row) for row in range(min(len(dataset), ROWS_MEASURED))]
        is_sequence = [isinstance(row, list) or getattr(row, "ndim", 0) == 1 for row in rows]
        if all(is_sequence) and all(len(row) > bound for row in rows):
            return True
    return False


def _in_variables(violation: Violation) -> Trace | None:
    if violation.counts_up or not isinstance(violation.value, int):
        return None

    cut = manual.find(violation.tensor, violation.position or 0)
    # Any array may hold one number by chance.
    if cut is None or (not cut.is_exact and violation.tensor.numel() < 2):
        return None

    who = identity.in_columns(Origin(cut.row, None, None), cut.columns, cut.row, violation.value, cut.column.name)
    place = who.place.replace(f"index {cut.row}", f"index {cut.row} of {cut.variable}", 1)
    evidence, reason = (
        ("content", "certain: the batch was cut from it") if cut.is_exact else ("value", "likely: it holds this value")
    )
    attribution = Attribution(who.sample(evidence), f"{place} ({reason})", stored=who.stored)
    return Trace(attribution, "field", cut.column.name, column=cut.column)


def _attribution(who: Identity, evidence: str, reason: str, batch: Batch | None = None) -> Attribution:
    step, indices = (None, []) if batch is None else (batch.step, _indices(batch))
    return Attribution(who.sample(evidence), f"{who.place} ({reason})", step, indices, who.stored)
