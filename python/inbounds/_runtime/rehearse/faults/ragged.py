"""A script may pad its batches by hand, from sequences of ids that it keeps in a list or a dict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ... import stack

DEEPEST = 2
MOST_PARTS = 16
# Beside a sequence, a row holds only padding and a mark for its start or end.
MOST_FILLERS = 2
SHORTEST_MATCH = 3


class Sequences(NamedTuple):
    name: str
    holder: list[Any] | dict[int, Any]

    def matching(self, row: list[int], column: int) -> list[int]:
        """The keys of those that hold the row's bad id among the same neighbours."""
        items = self.holder.items() if isinstance(self.holder, dict) else enumerate(self.holder)
        value = row[column]
        return [key for key, ids in items if _is_ids(ids) and value in ids and _is_source(ids, row, column)]


def in_variables() -> list[Sequences]:
    """The longest first, since a short one may be only a batch of another. Of two copies, the outer one."""
    found: dict[int, Sequences] = {}
    for name, value in stack.variables(only_users=True):
        for each in _within(name, value, DEEPEST):
            known = found.setdefault(id(each.holder), each)
            # A parameter's name, such as `data`, says less than the one that its caller has for it.
            if each.name.count("[") <= known.name.count("["):
                found[id(each.holder)] = each
    return sorted(found.values(), key=lambda each: len(each.holder))[::-1]


def _within(name: str, value: Any, depth: int) -> Iterator[Sequences]:
    if not isinstance(value, (list, dict)) or not value:
        return

    key = next(iter(value)) if isinstance(value, dict) else 0
    if type(key) is int and _is_ids(value[key]):
        yield Sequences(name, value)
    elif depth and isinstance(value, dict) and len(value) <= MOST_PARTS:
        for key, part in value.items():
            yield from _within(f"{name}[{key!r}]", part, depth - 1)


def _is_ids(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and bool(value) and type(value[0]) is int


def _is_source(ids: list[int], row: list[int], column: int) -> bool:
    """The row may be only a part of the sequence, as when it is cut short or shifted to make targets."""
    for place in (at for at, value in enumerate(ids) if value == row[column]):
        start = column + 1 - _shared_length(ids[place::-1], row[column::-1])
        end = column + _shared_length(ids[place:], row[column:])

        is_padded = max(len(set(row[:start])), len(set(row[end:]))) <= MOST_FILLERS
        if is_padded and end - start >= max(2, min(len(ids), SHORTEST_MATCH)):
            return True
    return False


def _shared_length(one: list[int], other: list[int]) -> int:
    differences = (at for at, (ours, theirs) in enumerate(zip(one, other)) if ours != theirs)
    return next(differences, min(len(one), len(other)))
