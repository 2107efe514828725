"""Reads the whole numbers and the text in a cell of a dataset, whatever its type."""

from __future__ import annotations

import numbers
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import stack

LARGEST_ARRAY = 100_000_000
WIDEST_BOX = 16
MOST_BOXES = 16


def integers(cell: Any) -> Tensor | None:
    """Its values in one dimension on the CPU, if they are all whole numbers."""
    single = integer(cell)
    if single is not None:
        return torch.tensor([single], device="cpu")

    if isinstance(cell, (list, tuple)) and all(isinstance(item, (int, float)) for item in cell):
        cell = torch.tensor(cell, dtype=torch.float64, device="cpu")
    elif stack.is_a(cell, "numpy", "ndarray") and cell.dtype.kind in "iuf" and cell.size <= LARGEST_ARRAY:
        cell = torch.from_numpy(cell.astype("float64" if cell.dtype.kind == "f" else "int64", subok=False))
    if not is_dense(cell) or cell.numel() > LARGEST_ARRAY or cell.dtype == torch.bool or cell.is_complex():
        return None

    values = cell.detach().cpu().reshape(-1)
    if values.is_floating_point():
        values = values.double()
        if not torch.equal(values, values.round()):
            return None
    return values.long()


def is_dense(value: Any) -> bool:
    """A tensor whose elements can be read, and without a collective."""
    if not isinstance(value, Tensor) or stack.is_a(value, "torch", "DTensor"):
        return False
    return value.layout == torch.strided and not value.is_meta and not getattr(value, "is_nested", False)


def integer(cell: Any) -> int | None:
    if isinstance(cell, str) and cell.strip().lstrip("-").isdecimal() and len(cell) < 19 and cell.count("-") < 2:
        return int(cell)
    if isinstance(cell, numbers.Real) and not isinstance(cell, bool) and abs(float(cell)) < 2**62:
        return int(float(cell)) if float(cell).is_integer() else None
    return None


def holds(cell: Any, value: float | None) -> bool:
    values = integers(cell)
    return value is not None and values is not None and bool((values == value).any())


def holds_as_class(cell: Any, value: float, others: Iterable[Any]) -> bool:
    """A detector keeps a box's class in one array with its coordinates. Other samples' cells show in which column."""
    if not _is_array(cell):
        return holds(cell, value)

    rows = []
    if cell.ndim == 2 and cell.shape[1] <= WIDEST_BOX:
        alike = [other for other in others if _is_array(other) and other.shape[1:] == cell.shape[1:]]
        rows = [row for other in alike for row in other[:MOST_BOXES].tolist()]

    classes = [at for at, column in enumerate(zip(*rows)) if _may_be_classes(column, value)]
    return bool(((cell[:, classes] if classes else cell) == value).any())


def _is_array(cell: Any) -> bool:
    return is_dense(cell) or (stack.is_a(cell, "numpy", "ndarray") and cell.dtype.kind in "iuf")


def _may_be_classes(column: Sequence[float], bad: float) -> bool:
    return all(float(each).is_integer() for each in column) and 2 * sum(each <= bad for each in column) > len(column)


def counted(values: Tensor) -> Counter[int]:
    distinct, counts = values.unique(return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist())))


def text(cell: Any) -> str | None:
    """A word, a path or a single number as a file would spell it. Arrays have none."""
    if isinstance(cell, (str, os.PathLike)):
        return str(cell)
    if isinstance(cell, (list, tuple)) and cell and all(isinstance(item, str) for item in cell):
        return " ".join(cell)

    if is_dense(cell) and not cell.dim():
        cell = cell.item()
    if not isinstance(cell, numbers.Real):
        return None
    return str(cell if integer(cell) is None else integer(cell))
