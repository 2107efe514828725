"""The least and the greatest value that each table and each loss has been given so far, of the calls that were read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bounds import Violation

MOST_PLACES = 256

_passed: dict[tuple[str, int, int], tuple[int, int]] = {}


def note(noun: str, size: int, table: Any, least: int, most: int) -> None:
    # Plain indexing has no table that lasts, so one place could not be told from another.
    if noun == "index":
        return

    key = (noun, size, id(table))
    earlier = _passed.get(key)
    if earlier is not None:
        _passed[key] = (min(earlier[0], least), max(earlier[1], most))
    elif len(_passed) < MOST_PLACES:
        _passed[key] = (least, most)


def passed(violation: Violation) -> tuple[int, ...]:
    return _passed.get((violation.noun, violation.bound or 0, id(violation.table)), ())


def forget() -> None:
    _passed.clear()
