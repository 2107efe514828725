"""Describes a sample: its index, its file, and enough of its fields to find it again in a batch."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Sequence

from torch.utils import data

from .fields import extremes, field_name, integer_columns, integer_keys

PATH_KEYS = ("file_name", "filename", "path", "file", "im_file", "img_path", "image_path", "filepath")
PATH_LISTS = ("samples", "imgs", "im_files", "files", "paths", "image_paths")


@dataclass
class Origin:
    """One sample, as the process that loaded it knew it."""

    index: int
    file: str | None
    stream: str | None
    """Set when `index` is a position in a stream, and says whose."""
    lengths: dict[str, int] = field(default_factory=dict)
    extremes: set[int] = field(default_factory=set)
    """The least and the greatest value of each field of integers."""
    opened: Sequence[str] = ()
    """The files that loading it opened."""
    pairs: dict[str, int] = field(default_factory=dict)
    """How many columns each field of two rows has, as a graph's edges do."""

    def measure(self, fields: list[tuple[str, Any]]) -> None:
        for path, leaf in fields:
            if not isinstance(leaf, int) and getattr(leaf, "ndim", None) != 0:
                # The fields of a tuple have no names, so only their places tell them apart.
                self.lengths[field_name(path) or f"#{path}"] = len(leaf)
            if getattr(leaf, "ndim", None) == 2 and len(leaf) == 2:
                self.pairs[field_name(path)] = leaf.shape[1]
            self.extremes.update(extremes(leaf))


class Numbered(Sequence[Origin]):
    """The origins of samples that have no file. There may be thousands in a batch, so each is made when asked for."""

    def __init__(self, keys: Sequence[Any], stream: str | None = None) -> None:
        is_plain = not keys or type(keys[0]) is int
        self._keys = keys if is_plain else list(map(plain_index, keys))
        self._stream = stream
        self._columns: list[list[int]] = []
        """If each sample is a record of numbers, its fields of integers."""
        self._unread: tuple[list[Any], list[Any]] | None = None
        """The samples and the keys of those fields, until the columns are needed."""

    def note_numbers(self, samples: Sequence[Any]) -> bool:
        """Whether each sample is a record of numbers, and so needs no other description."""
        keys = integer_keys(samples)
        if keys is None:
            return False

        # Collation cannot change a tuple of plain numbers, so it need not be read before it.
        if type(samples[0]) is tuple and all(type(value) in (int, float) for value in samples[0]):
            self._unread = (list(samples), keys)
            return True

        columns = integer_columns(samples, keys)
        self._columns = columns or []
        return columns is not None

    def _read(self) -> None:
        if self._unread is not None:
            self._columns, self._unread = integer_columns(*self._unread) or [], None

    def __getstate__(self) -> dict[str, Any]:
        # A worker sends nothing of the user's.
        self._read()
        return vars(self)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, position: Any) -> Any:
        self._read()
        index = plain_index(self._keys[position])
        return Origin(index, None, self._stream, extremes={column[position] for column in self._columns})


def plain_index(key: Any) -> int:
    """A sampler may send switches along with the index, as YOLOX's does."""
    if isinstance(key, tuple):
        (key,) = [part for part in key if not isinstance(part, bool)]
    return int(key)


def stored_keys(dataset: Any, indices: Any) -> list[Any]:
    """The indices, as the dataset inside any `Subset`s knows them."""
    while isinstance(dataset, data.Subset):
        chosen = dataset.indices
        dataset, indices = dataset.dataset, [chosen[index] for index in indices]
    return list(indices)


def names_files(dataset: Any, samples: Any) -> bool:
    """Whether `origin` may find a sample's file without having seen it opened."""
    while isinstance(dataset, data.Subset):
        dataset = dataset.dataset

    attributes = getattr(dataset, "__dict__", {})
    for name in attributes.keys() & PATH_LISTS:
        entries = attributes[name]
        if isinstance(entries, list) and _path_in(entries[0] if entries else None) is not None:
            return True

    return bool(samples) and type(samples[0]) is not tuple and _named_file(samples[0]) is not None


def origin(dataset: Any, index: Any, sample: Any, opened: str | None = None, stream: str | None = None) -> Origin:
    """Where a sample came from. `opened` is the file that loading it opened."""
    while isinstance(dataset, data.Subset):
        dataset, index = dataset.dataset, dataset.indices[index]

    file = _named_file(sample)
    if file is None:
        file = opened or _listed_file(dataset, index)
    return Origin(plain_index(index), file, stream)


def _named_file(sample: Any) -> str | None:
    if not isinstance(sample, Mapping):
        return None

    for key in PATH_KEYS:
        name = sample.get(key)
        if isinstance(name, (str, os.PathLike)):
            return str(name)
    return None


def _listed_file(dataset: Any, index: Any) -> str | None:
    if not isinstance(index, int):
        return None

    attributes = getattr(dataset, "__dict__", {})
    for name in PATH_LISTS:
        entries = attributes.get(name)
        if not isinstance(entries, list) or index >= len(entries):
            continue

        path = _path_in(entries[index])
        if path is not None:
            return path
    return None


def _path_in(entry: Any) -> str | None:
    if isinstance(entry, (tuple, list)) and entry:
        entry = entry[0]
    return str(entry) if isinstance(entry, (str, os.PathLike)) else None
