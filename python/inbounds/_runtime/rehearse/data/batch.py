"""A batch on its way from a loader to the script."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ...samples.fields import field_name, leaves
from ...samples.notes import Notes
from ..tags import Level, Tag, put, tag_of

if TYPE_CHECKING:
    from .loader import Loader

LARGEST_KEPT_FLOATS = 1 << 18
# A longer list of tensors is more than `leaves` may have visited.
MOST_TENSORS = 2048


@dataclass(eq=False)
class Handed:
    """It outlives the batch in tags, so it holds none of the batch's tensors."""

    loader: Loader
    dataset: Any
    number: int
    is_first_draw: bool
    notes: Notes
    sides: frozenset[int]
    """The size of every dimension of its tensors but the first."""
    has_fault: bool = False
    novelties: list[tuple[Any, list[float]]] = field(default_factory=list)
    longer_sides: dict[Hashable, int] = field(default_factory=dict)
    shapes: set[Hashable] = field(default_factory=set)
    """These three are what the sweep may count as passed if this batch does."""


@dataclass(eq=False)
class Field:
    batch: Handed
    path: str
    name: Hashable
    values: Tensor | None
    """A copy, since the script may change the original. None for an image or the like."""


class Contents:
    """The dense tensors of a batch by path, with a name that is the same from batch to batch."""

    def __init__(self, batch: Any, notes: Notes) -> None:
        found = [(path, leaf) for path, leaf in leaves(batch) if isinstance(leaf, Tensor)]
        self.notes = notes
        self.tensors = {path: leaf.detach() for path, leaf in found if _is_dense(leaf)}
        self.names = {path: self._name(path, tensor) for path, tensor in self.tensors.items()}
        self.is_understood = 0 < len(found) == len(self.tensors) <= MOST_TENSORS

    def _name(self, path: str, tensor: Tensor) -> Hashable:
        return (field_name(path), tensor.dtype, tensor.dim()) if path in self.notes.owners else path

    def hand_over(self, loader: Loader, dataset: Any, *, is_first_draw: bool) -> Handed:
        sides = frozenset(size for tensor in self.tensors.values() for size in tensor.shape[1:])
        sides |= {len(self.tensors[path]) for path in self.tensors if self._is_ragged(path)}
        handed = Handed(loader, dataset, loader.handed, is_first_draw, self.notes, sides)

        for path, tensor in self.tensors.items():
            earlier = tag_of(tensor)
            if earlier.level >= Level.MODEL:
                continue

            is_kept = not tensor.is_floating_point() or tensor.numel() <= LARGEST_KEPT_FLOATS
            own = Field(handed, path, self.names[path], tensor.clone() if is_kept else None)
            # Several fields may be views of one storage.
            others = {other for other in earlier.fields if getattr(other, "batch", None) is handed}
            put(tensor, Tag(fields=frozenset({own, *others}), on_device=earlier.on_device))
        return handed

    def _is_ragged(self, path: str) -> bool:
        tensor = self.tensors[path]
        return bool(tensor.dim()) and len(tensor) != len(self.notes.origins)


def _is_dense(tensor: Tensor) -> bool:
    return bool(tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_meta)
