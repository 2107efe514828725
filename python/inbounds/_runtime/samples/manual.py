"""Without a DataLoader, finds the script's own array that a batch was cut from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import stack
from . import cells, columns, files
from .columns import Column

MOST_ARRAYS = 24


@dataclass(frozen=True)
class Cut:
    variable: str
    columns: list[Column]
    """Those of the array or table that the variable holds."""
    column: Column
    row: int
    is_exact: bool
    """Whether the whole batch was found there, and not only its values."""
    length: int


def find(batch: Tensor, position: int) -> Cut | None:
    """The best of the larger arrays that hold all of the batch's values."""
    flat = cells.integers(batch)
    if flat is None:
        return None

    cuts = []
    for name, found, length in _arrays():
        for column in found:
            stored = cells.integers(column.cells()) if not isinstance(column.cell(0), str) else None
            if stored is not None and stored.numel() > flat.numel() and not stored.numel() % length:
                cut = _locate(stored.reshape(length, -1), flat, position)
                if cut is not None:
                    cuts.append(Cut(name, found, column, *cut, length))

    return max(cuts, key=_likelihood, default=None)


def _likelihood(cut: Cut) -> tuple[int, ...]:
    # A table says more of a record than a bare array of its labels does.
    return (
        cut.is_exact,
        bool(files.LABEL_WORDS.search(cut.column.name)) and not cut.is_exact,
        len(cut.columns),
        cut.length,
    )


def _arrays() -> Iterator[tuple[str, list[Column], int]]:
    met = set()
    for name, value in stack.variables(only_users=True):
        is_list = isinstance(value, list) and bool(value) and cells.integer(value[0]) is not None
        if id(value) in met or not (is_list or columns.is_table(value)) or columns.is_arrow(value) or not len(value):
            continue
        if isinstance(value, Tensor) and (not cells.is_dense(value) or value.requires_grad):
            continue

        met.add(id(value))
        if len(met) > MOST_ARRAYS:
            return
        yield name, list(columns.of_value(name, value, len(value))), len(value)


def _locate(rows: Tensor, batch: Tensor, position: int) -> tuple[int, bool] | None:
    """The row that holds the batch's bad element, and whether that is certain."""
    width = rows.shape[1]
    holders = (rows == batch[position]).any(1).nonzero().reshape(-1).tolist()
    if not holders or not set(batch.unique().tolist()) <= set(rows.unique().tolist()):
        return None

    if len(batch) > 1 and not len(batch) % width:
        size, within = len(batch) // width, position // width
        for chosen in _choices(size, len(rows), holders, within):
            # A batch that is taken for its own indices matches any column that counts up.
            if not torch.equal(chosen, batch) and torch.equal(rows[chosen].reshape(-1), batch):
                return int(chosen[within]), True
    return holders[0], False


def _choices(size: int, length: int, holders: list[int], within: int) -> Iterator[Any]:
    """Rows that may have made the batch: a variable of indices, a run of a permutation, or a run of the array."""
    orders = [torch.arange(length, device="cpu")]
    for _, value in stack.variables(only_users=True):
        is_array = isinstance(value, (list, Tensor)) or stack.is_a(value, "numpy", "ndarray")
        if not is_array or getattr(value, "ndim", 1) != 1 or len(value) not in (size, length):
            continue

        order = cells.integers(value)
        if order is None or order.min() < 0 or order.max() >= length or len(order.unique()) < len(order) // 2:
            continue
        if len(order) == size:
            yield order
        else:
            orders.append(order)

    for order in orders:
        for holder in holders[:MOST_ARRAYS]:
            for at in (order == holder).nonzero().reshape(-1).tolist()[:1]:
                if within <= at <= length - size + within:
                    yield order[at - within : at - within + size]
