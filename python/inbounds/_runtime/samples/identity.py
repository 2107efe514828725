"""Says which of the user's own records a sample is: its row, its file and line, and a few of its words."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from .. import stack
from ..record import Line, Sample, Stored
from . import cells, columns, files
from .columns import Column
from .origin import Origin

LONGEST_CELL = 60
MOST_CELLS = 5
LONGEST_LINE = 400
ROWS_FOR_A_LAYOUT = 32


@dataclass(frozen=True)
class Identity:
    index: int
    place: str
    """The sample, in words."""
    file: str | None = None
    line: int | None = None
    excerpt: str | None = None
    stored: Stored | None = None
    column: Column | None = None
    """The column in memory that holds the value."""
    image: str | None = None
    position: int | None = None
    """Of its cell in that column."""

    def sample(self, evidence: str) -> Sample:
        return Sample(self.index, self.file, evidence, self.line, self.excerpt, self.image)


def plainly(origin: Origin) -> Identity:
    """What the loader itself knows."""
    place = f"position {origin.index} in {origin.stream}" if origin.stream else f"index {origin.index}"
    return Identity(origin.index, f"{place}, {origin.file}" if origin.file else place, origin.file)


def identify(origin: Origin, dataset: Any, value: float | None, field: str = "") -> Identity:
    if origin.stream or dataset is None:
        return plainly(origin)

    dataset, position = columns.innermost(dataset, origin.index)
    if stack.is_a(dataset, "torch_geometric", "Dataset") and stack.attributes(dataset).get("_indices") is not None:
        # Its slices and shuffles are views of the stored graphs.
        row = int(dataset._indices[position])
        return Identity(row, f"graph {row} before the split, index {origin.index} after", origin.file)

    found = columns.of_dataset(dataset)
    if not found or not 0 <= position < len(dataset):
        found = []
    return in_columns(origin, found, position, value, field)


def stores_as_label(origin: Origin, dataset: Any, value: float, field: str) -> bool | None:
    """Whether the labels that the dataset keeps for this sample hold the value. None if it keeps none."""
    if origin.stream or dataset is None:
        return None

    dataset, position = columns.innermost(dataset, origin.index)
    found = [each for each in columns.of_dataset(dataset) if each.name == field or files.LABEL_WORDS.search(each.name)]
    if not found or not 0 <= position < len(dataset):
        return None

    neighbours = range(min(len(dataset), ROWS_FOR_A_LAYOUT))
    return any(cells.holds_as_class(each.cell(position), value, map(each.cell, neighbours)) for each in found)


def in_columns(origin: Origin, found: list[Column], position: int, value: float | None, field: str) -> Identity:
    column = _holder(found, position, value, field)
    record = _record(found, position)

    # Samples need not be in the order of the columns. The value shows that they are.
    rows = [other.row(position) for other in found if column is not None or other.name == field]
    row = next((row for row in rows if row is not None), origin.index)

    names = _own_files(origin, record)
    labels = files.file_with_labels(names, value) if len(names) > 1 else None
    file = labels or origin.file
    stored = _stored_in_own_file(file, value, origin)
    if stored is None and (record or column is not None):
        stored = _stored_in_table(record, column, value, row, field)

    line = None
    if stored is not None and file in (None, stored.place.path):
        file, line = stored.place.path, stored.place.line

    place = (
        f"index {origin.index}" if row == origin.index else f"row {row} before the split, index {origin.index} after"
    )
    if file:
        place += f", {file}:{line}" if line else f", {file}"
    return Identity(row, place, file, line, _excerpt(record), stored, column, _image_beside(labels, names), position)


def _holder(found: list[Column], position: int, value: float | None, field: str) -> Column | None:
    """Of several columns with the value, the one with the field's name, else with a label's."""
    holding = [column for column in found if cells.holds(column.cell(position), value)]
    named = [column for column in holding if field and column.name.rstrip("s") == field.rstrip("s")]
    labels = [column for column in holding if files.LABEL_WORDS.search(column.name)]
    return next(iter(named or labels or holding), None)


def _record(found: list[Column], position: int) -> list[tuple[str, str]]:
    """The cells that have text, each once."""
    record = []
    met = set()
    for column in found:
        text = cells.text(column.cell(position))
        # Two columns may hold the same number by chance, but not the same words.
        key = (column.name.rstrip("s"), text) if cells.integer(text) is not None else text
        if text and key not in met:
            met.add(key)
            record.append((column.name, text))
    return record


def _excerpt(record: list[tuple[str, str]]) -> str | None:
    # Numbers that have no names of their own say nothing.
    if len({name for name, _ in record}) < 2 and all(files.is_number(text) for _, text in record):
        return None

    parts = []
    for name, text in record[:MOST_CELLS]:
        shown = text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "..."
        parts.append(f"{name}: {shown}" if name else shown)
    return ", ".join(parts)


def _own_files(origin: Origin, record: list[tuple[str, str]]) -> list[str]:
    # A library that reads from C opens files unseen, so the record's own paths count too.
    listed = [text for _, text in record if len(text) < LONGEST_LINE and "\0" not in text and os.path.isfile(text)]
    return list(dict.fromkeys([*origin.opened, *listed]))


def _image_beside(mask: str | None, names: list[str]) -> str | None:
    if mask is None or not mask.lower().endswith(files.MASK_FILES):
        return None
    return next((name for name in names if name != mask and name.lower().endswith(files.IMAGE_FILES)), None)


def _stored_in_own_file(file: str | None, value: float | None, origin: Origin) -> Stored | None:
    if file is None:
        return None

    row = files.first_row(file, value) if file in origin.opened else None
    if row is not None:
        return Stored(Line(file, row.line, row.text[:LONGEST_LINE]), None, holds_value=True)
    if files.is_mask_with(file, value):
        return Stored(Line(file), None, holds_value=True)
    return None


def _stored_in_table(
    record: list[tuple[str, str]], column: Column | None, value: float | None, number: int, field: str
) -> Stored | None:
    others = [text for _, text in record if text != str(value)]
    row = files.find_row(int(value), others, number, field) if column is not None and value is not None else None
    holds_value = row is not None

    # A token id or a length is not in the file, but the text that gave it is.
    row = row or files.find_row(None, others, number, field)
    if row is None:
        return None

    heading = row.columns[0] if holds_value and len(row.columns) == 1 else None
    if holds_value and column is not None and column.name in row.columns:
        heading = column.name
    return Stored(Line(shortened(row.path), row.line, row.text[:LONGEST_LINE]), heading, holds_value)


def shortened(path: str) -> str:
    here = os.getcwd() + os.sep
    return path[len(here) :] if path.startswith(here) else path
