"""Describes a sample: its index, its file, and enough of its fields to find it again in a batch."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from torch import Tensor
from torch.utils import data

PATH_KEYS = ("file_name", "filename", "path", "file", "im_file", "img_path", "image_path", "filepath")
PATH_LISTS = ("samples", "imgs", "im_files", "files", "paths", "image_paths")
# A sample may refer to a whole graph of objects, so a search visits only so many.
VISITS_PER_SAMPLE, VISITS_PER_BATCH = 128, 4096


class Origin(NamedTuple):
    """One sample, as the process that loaded it knew it."""

    index: int  # type: ignore[assignment]
    file: str | None
    stream: str | None
    """Set when `index` is a position in a stream, and says whose."""
    lengths: dict[str, int]
    extremes: set[int]
    """The least and the greatest value of each field of integers."""


def _is_numbers(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and bool(value) and _has_ends(value, (int, float))


def _has_ends(value: Any, kinds: tuple[type, ...]) -> bool:
    return isinstance(value[0], kinds) and isinstance(value[-1], kinds)


def _children(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        # A short one may be a record. A long one of words or offsets holds no tensor.
        is_plain = len(value) > 8 and (_has_ends(value, (str,)) or _is_numbers(value[0]))
        return () if is_plain else enumerate(value)
    return value.items() if isinstance(value, dict) else getattr(value, "__dict__", {}).items()


def leaves(root: Any, most: int = VISITS_PER_BATCH) -> Iterator[tuple[str, Any]]:
    """The integers, tensors, arrays and lists of numbers in a sample or a batch with their paths, shallowest first."""
    pending = [("", root)]
    for path, value in pending:
        if isinstance(value, (Tensor, int)) or _is_numbers(value) or hasattr(type(value), "ndim"):
            yield path, value
        elif not isinstance(value, (str, bytes, float, type)):
            pending += [(f"{path}/{key}", item) for key, item in islice(_children(value), most - len(pending))]


def field_name(path: str) -> str:
    """A path without its list positions, which names the same field in a sample and in a batch."""
    return ".".join(part for part in path.split("/") if part and not part.isdigit() and part not in ("data", "_fields"))


def _extremes(leaf: Any) -> tuple[int, ...]:
    if isinstance(leaf, int):
        return (leaf,)
    if isinstance(leaf, (list, tuple)):
        return (min(leaf), max(leaf)) if _has_ends(leaf, (int,)) else ()
    # Bytes in three dimensions are a picture, and a read from a device would wait for it.
    kind = str(getattr(leaf, "dtype", ""))
    is_cheap = not ("uint8" in kind and leaf.ndim > 2) and not (isinstance(leaf, Tensor) and leaf.device.type != "cpu")
    return (int(leaf.min()), int(leaf.max())) if "int" in kind and is_cheap and 0 not in leaf.shape else ()


def underlying(dataset: Any, index: Any) -> tuple[Any, Any]:
    while isinstance(dataset, data.Subset):
        dataset, index = dataset.dataset, dataset.indices[index]
    return dataset, index


def _listed_file(dataset: Any, index: Any) -> Any:
    attributes = getattr(dataset, "__dict__", {})
    for name in PATH_LISTS:
        entries = attributes.get(name)
        if isinstance(entries, list) and isinstance(index, int) and index < len(entries):
            entry = entries[index][0] if isinstance(entries[index], (tuple, list)) else entries[index]
            if isinstance(entry, (str, os.PathLike)):
                return entry
    return None


def origin(dataset: Any, index: Any, sample: Any, opened: str | None, stream: str | None = None) -> Origin:
    """Where a sample came from. `opened` is the file that loading it opened."""
    dataset, index = underlying(dataset, index)
    named = [sample.get(key) for key in PATH_KEYS] if isinstance(sample, Mapping) else []
    named.append(opened or _listed_file(dataset, index))
    file = next((str(name) for name in named if isinstance(name, (str, os.PathLike))), None)
    return Origin(int(index), file, stream, {}, set())


def measure(described: Origin, fields: list[tuple[str, Any]]) -> None:
    for path, leaf in fields:
        if not isinstance(leaf, int) and getattr(leaf, "ndim", None) != 0:
            described.lengths[field_name(path)] = len(leaf)
        described.extremes.update(_extremes(leaf))
