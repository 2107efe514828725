"""Finds the numeric fields of a sample or a batch, whatever its structure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

from torch import Tensor

# A sample may refer to a whole graph of objects, so a search visits only so many.
VISITS_PER_SAMPLE = 128
VISITS_PER_BATCH = 4096
LONGEST_RECORD = 8


def leaves(root: Any, most: int = VISITS_PER_BATCH) -> Iterator[tuple[str, Any]]:
    """The integers, tensors, arrays and lists of numbers in a sample or a batch with their paths, shallowest first."""
    pending = [("", root)]
    for path, value in pending:
        if isinstance(value, (Tensor, int)) or _is_numbers(value) or hasattr(type(value), "ndim"):
            yield path, value
        elif not isinstance(value, (str, bytes, float, type)):
            for key, item in islice(_children(value), most - len(pending)):
                pending.append((f"{path}/{key}", item))


def field_name(path: str) -> str:
    """A path without its list positions, which names the same field in a sample and in a batch."""
    return ".".join(part for part in path.split("/") if part and not part.isdigit() and part not in ("data", "_fields"))


def extremes(leaf: Any) -> tuple[int, ...]:
    """The least and the greatest value of a field of integers, where they are cheap to find."""
    if isinstance(leaf, int):
        return (leaf,)
    if isinstance(leaf, (list, tuple)):
        return (min(leaf), max(leaf)) if _has_ends(leaf, (int,)) else ()

    kind = str(getattr(leaf, "dtype", ""))
    if "int" not in kind or 0 in leaf.shape:
        return ()

    is_picture = "uint8" in kind and leaf.ndim > 2
    would_wait_for_device = isinstance(leaf, Tensor) and leaf.device.type != "cpu"
    if is_picture or would_wait_for_device:
        return ()
    return int(leaf.min()), int(leaf.max())


def integer_keys(samples: Sequence[Any]) -> list[Any] | None:
    """Those of the fields of integers, if every sample is the same tuple or dict of single numbers."""
    first = samples[0]
    if type(first) not in (tuple, dict):
        return None

    fields = dict(enumerate(first)) if isinstance(first, tuple) else first
    if not all(map(_is_one_number, fields.values())):
        return None

    try:
        is_uniform = set(map(len, samples)) == {len(first)}
    except TypeError:
        return None
    return [key for key, value in fields.items() if extremes(value)] if is_uniform else None


def integer_columns(samples: Sequence[Any], keys: list[Any]) -> list[list[int]] | None:
    try:
        return [list(map(int, map(itemgetter(key), samples))) for key in keys]
    except (LookupError, TypeError, ValueError, RuntimeError, OverflowError):
        # A later sample is of another form.
        return None


def _is_one_number(value: Any) -> bool:
    return isinstance(value, (int, float)) or getattr(value, "ndim", None) == 0


def _children(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return value.items()
    if not isinstance(value, (list, tuple)):
        return getattr(value, "__dict__", {}).items()

    # A short list may be a record. A long one of words or offsets holds no tensor.
    if len(value) > LONGEST_RECORD and (_has_ends(value, (str,)) or _is_numbers(value[0])):
        return ()
    return enumerate(value)


def _is_numbers(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and bool(value) and _has_ends(value, (int, float))


def _has_ends(value: Any, kinds: tuple[type, ...]) -> bool:
    return isinstance(value[0], kinds) and isinstance(value[-1], kinds)
