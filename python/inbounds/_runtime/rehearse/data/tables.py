"""A script with no DataLoader takes its batches as rows of a tensor. Those rows are then its samples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import ref

import torch
from torch import Tensor

from ... import callers
from ..tags import Form, Level, Tag, put, tag_of
from .coverage import Seen

MOST_SELECTIONS = 1024
MOST_TABLES = 64
ROWS_FOR_A_NEW_ONE = 100
ROWS_COMPARED = 100_000


class Table:
    """It lies in the tags of the tensor and of what is taken from it."""

    def __init__(self, tensor: Tensor, original: Table | None = None, stored_rows: Tensor | None = None) -> None:
        self.original: Table = original or self
        """If this is a shuffled copy, the table that it stands for."""
        self.site = callers.lines()[-1]
        self.rows = len(tensor)
        self.seen = Seen()
        self.selections: list[Sequence[int]] = []
        """The rows taken in this step."""
        self.is_order = _is_order(tensor)
        """Whether it lists the rows of other tables, each once."""
        self.is_in_use = False
        self._stored_rows = stored_rows
        """For a shuffled copy, where each row was in the original."""

        # The storage holds the tag, so the tag must not hold the storage.
        self._storage = ref(tensor.untyped_storage())
        self._view = (tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride())

    def is_of(self, tensor: Tensor) -> bool:
        same_view = self._view == (tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride())
        return same_view and self._storage() is tensor.untyped_storage()

    def select(self, rows: Sequence[int]) -> None:
        if self.is_in_use or len(self.selections) >= MOST_SELECTIONS:
            self.selections, self.is_in_use = [], False
        self.selections.append(rows)

    def taken(self) -> tuple[Tensor, Tensor] | None:
        """The numbers and the contents of the rows taken in this step."""
        storage = self._storage()
        if storage is None or not self.selections:
            return None

        dtype, *view = self._view
        rows = torch.tensor([row for rows in self.selections for row in rows], dtype=torch.long)
        return self.stored(rows), torch.empty(0, dtype=dtype).set_(storage, *view)[rows]

    def stored(self, rows: Tensor) -> Tensor:
        return rows if self._stored_rows is None else self._stored_rows[rows]


class Tables:
    def __init__(self) -> None:
        self.checked: list[Table] = []

    def sliced(self, tag: Tag, tensor: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> None:
        if dim == 0 and _may_be_table(tensor, tag):
            rows = range(*slice(start, end, step).indices(len(tensor)))
            table = _table_of(tensor, tag) if 0 < 2 * len(rows) <= len(tensor) else None
            if table is not None:
                table.select(rows)

    def indexed(self, result: Tag, op: str, args: tuple[Any, ...]) -> Tag:
        """The tag of the rows that an op takes."""
        tensor, rows = args[0], args[1][0] if op == "index" else args[2]
        if rows is None or (op == "index_select" and args[1] != 0) or rows.dtype not in (torch.long, torch.int):
            return result

        # Indices that come from the data make it a lookup table.
        tag, chooser = tag_of(tensor), tag_of(rows)
        is_lookup = chooser.level is not Level.DATA or any(not each.is_order for each in _tables_in(chooser))
        table = None if is_lookup or not _may_be_table(tensor, tag) else _table_of(tensor, tag)
        if table is None:
            return result

        table.select((rows.reshape(-1) % table.rows).tolist())
        return result._replace(fields=frozenset({table}), form=Form.VERBATIM)

    def reached_check(self, tag: Tag) -> bool:
        """Whether a fair share of these rows is new. Windows drawn at random leave stragglers for long."""
        is_new = False
        for table in _tables_in(tag):
            if table.is_order:
                table.is_in_use = True
                continue
            original = table.original
            if original not in self.checked and len(self.checked) < MOST_TABLES:
                self.checked.append(original)

            before = original.seen.count
            for rows in table.selections if not table.is_in_use and original in self.checked else ():
                original.seen.add(rows if original is table else table.stored(torch.tensor(rows)).tolist())
            table.is_in_use = True
            is_new = is_new or (original.seen.count - before) * ROWS_FOR_A_NEW_ONE > sum(map(len, table.selections))
        return is_new


def _tables_in(tag: Tag) -> list[Table]:
    return [source for source in tag.fields if isinstance(source, Table)]


def _is_order(tensor: Tensor) -> bool:
    if tensor.dim() != 1 or tensor.is_floating_point():
        return False

    head = tensor[:ROWS_COMPARED]
    return len(head.unique()) == len(head)


def _may_be_table(tensor: Tensor, tag: Tag) -> bool:
    return tag.level is Level.DATA and tensor.dim() > 0 and tensor.layout == torch.strided and len(tensor) > 1


def _table_of(tensor: Tensor, tag: Tag) -> Table | None:
    """None for what is itself a batch of another table's rows."""
    sources = _tables_in(tag)
    for table in sources:
        if table.is_of(tensor):
            return table

    original = stored_rows = None
    if sources:
        parent = sources[0]
        latest = parent.selections[-1] if parent.selections else ()
        if len(latest) != len(tensor) or 2 * len(latest) <= parent.rows:
            return None
        original, stored_rows = parent.original, parent.stored(torch.tensor(latest))

    table = Table(tensor, original, stored_rows)
    put(tensor, tag._replace(fields=frozenset({table})))
    return table
