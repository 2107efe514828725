"""Packing keeps the ids of several records in one sample, and none of their text. The tokenizer can bring it back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from ...evidence.tokens import tokenizer_in_reach
from ...ops import Violation
from ...samples import cells, files
from ...samples.identity import Identity, shortened

TOKENS_BEFORE = 6
TOKENS_AFTER = 12
MOST_PASSAGES = 32
# Fewer characters may stand in another record by chance.
SHORTEST_SEARCHED = 20


def behind(who: Identity, violation: Violation) -> list[tuple[Identity, int]]:
    """For a sample of bare token ids: the text around each bad id, with its record if a data file holds it."""
    if who.file or who.excerpt or who.column is None or who.position is None or violation.table is None:
        return []

    ids, reached = cells.integers(who.column.cell(who.position)), tokenizer_in_reach()
    if ids is None or reached is None or violation.bound is None:
        return []

    found: dict[tuple[str | None, int | None], tuple[Identity, int]] = {}
    for text, value in _passages(ids.reshape(-1).tolist(), violation.bound, reached[1]):
        record = _located(who, text)
        found.setdefault((record.file, record.line), (record, value))
    return list(found.values())


def _passages(ids: list[int], bound: int, tokenizer: Any) -> Iterator[tuple[str, int]]:
    """Each ends at a special token, since a template or the packing put that there."""
    size, special = len(tokenizer), set(tokenizer.all_special_ids)

    def is_text(token: int) -> bool:
        return 0 <= token < size and token not in special

    for place in [at for at, token in enumerate(ids) if bound <= token < size][:MOST_PASSAGES]:
        before = list(takewhile(is_text, reversed(ids[max(0, place - TOKENS_BEFORE) : place])))
        after = takewhile(is_text, ids[place + 1 : place + 1 + TOKENS_AFTER])
        yield tokenizer.decode([*reversed(before), ids[place], *after]).strip(), ids[place]


def _located(who: Identity, text: str) -> Identity:
    row = files.only_row_with(text) if len(text) >= SHORTEST_SEARCHED else None
    if row is None:
        return replace(who, excerpt=text)

    file = shortened(row.path)
    return replace(who, place=f"{who.place}, {file}:{row.line}", file=file, line=row.line, excerpt=text)
