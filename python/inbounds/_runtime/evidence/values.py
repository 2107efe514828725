"""Counts the bad values, and all the values that the same place has been given or will be."""

from __future__ import annotations

import time
from collections import Counter
from itertools import chain
from typing import Any

from torch import Tensor

from .. import stack
from ..facts import Evidence
from ..ops import Violation, ranges
from ..samples import Trace, cells, columns

MOST_BAD_VALUES = 1000
MOST_SEEN_VALUES = 20_000
MOST_CLASSES = 2000
SECONDS_PER_COLUMN = 3.0


def note(evidence: Evidence, violation: Violation, trace: Trace) -> None:
    tensor = violation.tensor.detach()
    evidence.is_mask = _is_mask(trace.history[-1] if trace.history else tensor)
    if violation.position is None or violation.bound is None:
        return
    if tensor.is_floating_point():
        finite = tensor[tensor.isfinite()].double()
        evidence.span = (float(finite.min()), float(finite.max())) if finite.numel() else None
        return

    evidence.length = _counted_length(violation)
    seen, evidence.whole = _seen(tensor, trace)
    seen.pop(violation.ignored, None)  # type: ignore[arg-type]
    count_into(evidence, seen, violation.low, violation.bound)

    earlier = () if evidence.whole else ranges.passed(violation)
    evidence.span = (min(chain(seen, earlier)), max(chain(seen, earlier)))
    evidence.classes = _classes(trace)
    evidence.declared = _declared(trace, violation.value)
    _count_samples(evidence, violation, trace.history or [tensor])


def count_into(evidence: Evidence, seen: Counter[int], low: int, bound: int) -> None:
    bad = [value for value in seen if not low <= value < bound]
    evidence.values = _ends(bad, seen, MOST_BAD_VALUES)
    evidence.seen = _ends(list(seen), seen, MOST_SEEN_VALUES)
    evidence.distinct = len(seen)


def _is_mask(batch: Tensor) -> bool:
    return sum(size > 1 for size in batch.shape[1:]) >= 2


def _counted_length(violation: Violation) -> int | None:
    """How far positions count, if that is what the tensor holds."""
    return int(violation.tensor.shape[-1]) if violation.counts_up else None


def _ends(values: list[int], counts: Counter[int], most: int) -> list[tuple[int, int]]:
    """With their counts. If they are too many, the lowest and the highest."""
    values = sorted(values)
    if len(values) > most:
        values = values[: most // 2] + values[-most // 2 :]
    return [(value, counts[value]) for value in values]


def _seen(tensor: Tensor, trace: Trace) -> tuple[Counter[int], bool]:
    """The values, and whether they are those of the whole dataset."""
    recent: Counter[int] = Counter()
    for field in trace.history or [tensor]:
        values = cells.integers(field)
        if values is not None:
            recent.update(cells.counted(values))

    if trace.column is not None:
        stored = _whole_column(trace.column.cells())
        # A column that lacks what the batches held is not their source, whatever one cell says.
        if stored is not None and 2 * len(recent.keys() & stored.keys()) >= len(recent):
            return stored, True
    return recent or cells.counted(tensor.cpu().long()), False


def _whole_column(column: Any) -> Counter[int] | None:
    if columns.is_table(column) and getattr(column.dtype, "kind", "") != "O":
        values = cells.integers(column)
        return None if values is None else cells.counted(values)

    deadline = time.monotonic() + SECONDS_PER_COLUMN
    counts: Counter[int] = Counter()
    for cell in column:
        if time.monotonic() > deadline:
            return None
        single = cell if type(cell) is int else cells.integer(cell)
        if single is not None:
            counts[single] += 1
            continue

        values = cells.integers(cell)
        if values is not None:
            counts.update(cells.counted(values))
    return counts


def _classes(trace: Trace) -> list[str]:
    if trace.column is not None and trace.column.classes:
        return [str(name) for name in trace.column.classes[:MOST_CLASSES]]
    if trace.dataset is None or trace.source != "field":
        return []

    dataset, _ = columns.innermost(trace.dataset, 0)
    own = stack.attributes(dataset)
    # timm keeps its classes in the dataset's reader, and OpenMMLab in its metainfo.
    for holder in (own, stack.attributes(own.get("reader")), own.get("_metainfo")):
        for key in ("classes", "class_names", "CLASSES", "class_to_idx"):
            names = holder.get(key) if isinstance(holder, dict) else None
            if isinstance(names, (list, tuple, dict)) and all(isinstance(name, str) for name in names):
                return list(names)[:MOST_CLASSES]
    return []


def _declared(trace: Trace, value: float | None) -> list[int]:
    """A COCO file's categories, if it stores the value and they lack it. Otherwise the loader may have renumbered."""
    if trace.dataset is None:
        return []

    dataset, _ = columns.innermost(trace.dataset, 0)
    coco = stack.attributes(stack.attributes(dataset).get("coco"))
    categories, in_use = coco.get("cats"), coco.get("catToImgs")
    if not isinstance(categories, dict) or not isinstance(in_use, dict) or value in categories or value not in in_use:
        return []
    return sorted(key for key in categories if type(key) is int)[-MOST_CLASSES:]


def _count_samples(evidence: Evidence, violation: Violation, history: list[Tensor]) -> None:
    """A void is in most samples, beside their classes. A mask that was saved wrongly stands alone."""
    for field in history:
        if field.dim() < 2 or not field.numel():
            continue

        rows = field.reshape(len(field), -1).long()
        faulty = rows[(rows == violation.value).any(1)]
        evidence.samples += len(rows)
        evidence.faulty_samples += len(faulty)
        evidence.companions = max(evidence.companions, len(faulty.unique()) - 1)
