"""Finds the file, and the line in it, that stores a sample's bad value."""

from __future__ import annotations

import csv
import functools
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .. import stack
from . import cells

TABLES = (".csv", ".tsv")
DATA_FILES = (*TABLES, ".txt", ".json", ".jsonl", ".dat", ".data", ".lst")
CONFIG_FILES = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg")
MASK_FILES = (".png", ".tif", ".tiff", ".bmp", ".gif")
IMAGE_FILES = (*MASK_FILES, ".jpg", ".jpeg", ".webp")
LABEL_WORDS = re.compile(r"mask|label|target|class|annot|seg|truth|(?<![a-z])(gt|ann|cls|y)(?![a-z])", re.IGNORECASE)

MOST_FILES = 32
MOST_CONFIGS = 64
MOST_FILES_OF_A_KIND = 8
MOST_ROWS = 100_000
SECONDS_PER_FILE = 5.0
# Text is often cleaned after it is read, so only its start is looked for.
MATCHED_CHARACTERS = 40
MOST_COMPARED = 2000
SHORTEST_START = 8

_opened: dict[str, dict[str, None]] = {}
_configs: dict[str, None] = {}


@dataclass(frozen=True)
class Row:
    path: str
    line: int
    number: int
    """Counted from 0, without the header."""
    text: str
    columns: tuple[str, ...]
    """In a table, the headings under which it holds what was looked for."""
    cells: frozenset[str]


def note_opened(name: str) -> None:
    """Remembers a file that the script read outside its loader."""
    if name.endswith(CONFIG_FILES) and len(_configs) < MOST_CONFIGS and stack.is_users(name):
        _configs[os.path.abspath(name)] = None
    if not name.endswith(DATA_FILES) or not stack.is_users(name):
        return

    # A thousand label files must not crowd out the one table.
    kind = _opened.setdefault(os.path.splitext(name)[1], {})
    if len(kind) < MOST_FILES_OF_A_KIND:
        kind[os.path.abspath(name)] = None


def configs() -> list[str]:
    return list(_configs)


def forget() -> None:
    _configs.clear()
    _opened.clear()
    _search.cache_clear()


def _data_files() -> list[str]:
    """A library may read from its cache or from C, so the files that the script merely names count too."""
    names = [word.split("=")[-1] for word in sys.argv[1:]]
    names += [name for suffix in DATA_FILES for name in _opened.get(suffix, ())]
    for frame in stack.frames():
        if stack.is_users(frame.f_code.co_filename):
            names += [constant for constant in frame.f_code.co_consts if isinstance(constant, str)]

    paths = [os.path.abspath(name) for name in names if name.endswith(DATA_FILES) and os.path.isfile(name)]
    return list(dict.fromkeys(paths))[:MOST_FILES]


def file_with_labels(names: Sequence[str], value: float | None) -> str | None:
    """Of a sample's own files, the one that holds the value, else the one that is named for labels."""
    holding = [name for name in names if _stores(name, value)]
    # A photo holds nearly every value, so among several the name decides.
    if len(holding) == 1:
        return holding[0]

    # A word in a folder that all of them share tells none apart.
    shared = set.intersection(*(set(name.split(os.sep)) for name in names))
    for name in holding or names:
        if any(LABEL_WORDS.search(part) for part in name.split(os.sep) if part not in shared):
            return name
    return None


def _stores(name: str, value: float | None) -> bool:
    return first_row(name, value) is not None or is_mask_with(name, value)


def is_mask_with(name: str, value: float | None) -> bool:
    return value in mask_values(name)


def mask_values(name: str) -> list[int]:
    """The distinct values of an 8-bit mask. Any other file has none."""
    # Only a script that reads its images with Pillow is sure to have it.
    pillow = sys.modules.get("PIL.Image")
    if pillow is None or not name.lower().endswith(MASK_FILES):
        return []

    try:
        with pillow.open(name) as image:
            colours = image.getcolors() if image.mode in ("L", "P") else None
    except (OSError, ValueError):
        return []
    return sorted(colour for _, colour in colours or [])


def first_row(name: str, value: float | None) -> Row | None:
    """In a file that belongs to one sample, the first line with the value."""
    if not isinstance(value, int) or not name.endswith(DATA_FILES) or not os.path.isfile(name):
        return None
    return next(iter(_rows_with(name, str(value))), None)


def find_row(value: int | None, others: Sequence[str], number: int, field: str) -> Row | None:
    """The record with this value and the most of these other cells. `number` is where it is thought to stand."""
    words = [cell for cell in others if not is_number(cell)]
    if value is None and not words:
        return None

    wanted = _start(max(words, key=len)) if value is None else str(value)
    rows = [row for path in _data_files() for row in _rows_with(path, wanted)]
    scores = [sum(_has(row, cell) for cell in others) for row in rows]
    top = max(scores, default=0)
    best = [row for row, score in zip(rows, scores) if score == top]

    # The value alone proves nothing, unless it stands in the field's own column.
    if not top or top * 2 < len(others):
        best = [row for row in best if any(_names_field(column, field) for column in row.columns)]

    # Records made from one template start alike.
    if len(best) > 1 and words:
        shared = [_shared_length(row, words) for row in best]
        most = max(shared)
        best = [row for row, length in zip(best, shared) if length == most]

    if len(best) > 1:
        in_place = [row for row in best if row.number == number]
        if len({row.text for row in in_place}) > 1:
            return None
        is_told_apart = len({row.text for row in best}) == 1 and bool(words)
        best = in_place or (best if is_told_apart else [])
    return best[0] if best else None


def only_row_with(text: str) -> Row | None:
    """The record that holds all of this text, unless there are several."""
    stretches = _stretches(text)
    wanted = max(stretches, key=len)
    if len(wanted) < SHORTEST_START:
        return None

    rows = [row for path in _data_files() for row in _rows_with(path, wanted)]
    holding = [row for row in rows if all(part in row.text for part in stretches)]
    return holding[0] if len(holding) == 1 else None


def _stretches(text: str) -> list[str]:
    return re.split(r"[^ -~]|[\"\\/]", text[:MOST_COMPARED])


def _shared_length(row: Row, texts: Sequence[str]) -> int:
    """Of the stretches of these texts that no format escapes, how much the row holds."""
    return sum(_held_length(row.text, part) for text in texts for part in _stretches(text))


def _held_length(record: str, text: str) -> int:
    """Of the text's start, since a trainer may have added an end mark."""
    if text in record:
        return len(text)

    length = 0
    while text[: length + 1] in record:
        length += 1
    return length if length >= SHORTEST_START else 0


def _names_field(column: str, field: str) -> bool:
    return column.lower().rstrip("s") == field.lower().rstrip("s") or bool(LABEL_WORDS.search(column))


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.]+(e-?\d+)?|nan", cell))


def _start(text: str) -> str:
    """Up to the first character that a format may escape."""
    return re.split(r'["\\\n\t]', text.strip()[:MATCHED_CHARACTERS])[0] or text


def _has(row: Row, cell: str) -> bool:
    if cell in row.cells:
        return True
    # A short word is part of many others.
    is_long = len(cell) >= MATCHED_CHARACTERS or " " in cell
    return (is_long and _start(cell) in row.text) or (os.sep in cell and os.path.basename(cell) in row.text)


def _rows_with(path: str, wanted: str) -> list[Row]:
    try:
        return _search(path, os.stat(path).st_mtime_ns, wanted)
    except (OSError, csv.Error):
        return []


@functools.lru_cache(maxsize=MOST_FILES)
def _search(path: str, version: int, wanted: str) -> list[Row]:
    deadline = time.monotonic() + SECONDS_PER_FILE
    is_value = is_number(wanted)

    rows: list[Row] = []
    for number, (line, text, items, headings) in enumerate(_records(path)):
        if time.monotonic() > deadline or len(rows) > MOST_ROWS:
            # Half a search could take another record for the only one.
            return []
        if wanted not in text:
            continue

        plain = [_plain(item) for item in items or re.split(r"""[\s,;:|"'\[\]{}]+""", text)]
        if is_value and wanted not in plain:
            continue
        columns = tuple(heading for heading, item in zip(headings, plain) if item == wanted)
        rows.append(Row(path, line, number, text, columns or _keys_of(wanted, text), frozenset(plain)))
    return rows


def _plain(item: str) -> str:
    """`3.0` is 3."""
    whole = cells.integer(item[:-2] if item.endswith(".0") else item)
    return item.strip() if whole is None else str(whole)


def _keys_of(wanted: str, text: str) -> tuple[str, ...]:
    return tuple(re.findall(rf'"([^"]+)"\s*:\s*{re.escape(wanted)}(?![\d.])', text))


def _records(path: str) -> Iterator[tuple[int, str, list[str], list[str]]]:
    """Each record's first line and its text, and in a table its cells and their headings."""
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
        if not path.endswith(TABLES):
            yield from ((line, text.rstrip("\r\n"), [], []) for line, text in enumerate(file, 1))
            return

        separator = max(",;\t", key=file.readline().count)
        file.seek(0)
        reader = csv.reader(file, delimiter=separator)

        headings: list[str] = []
        line = 1
        for items in reader:
            if line == 1 and not any(map(is_number, items)):
                headings = items
            elif items:
                yield line, separator.join(items), items, headings
            line = reader.line_num + 1
