"""Lookups in an embedding table."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from .bounds import VERSION, Violation, first, lenient, out_of_range, side
from .registry import aten, legacy


@aten("embedding", "embedding_renorm")
def embedding(weight: Tensor, indices: Tensor, *_: Any, **__: Any) -> Violation | None:
    return out_of_range(indices, side(weight, 0), "id", "an embedding table with {} rows", table=weight)


@aten("_embedding_bag", "_embedding_bag_forward_only")
@legacy("embedding_bag")
def embedding_bag(weight: Tensor, indices: Tensor, offsets: Tensor, *_: Any, **__: Any) -> Violation | None:
    violation = embedding(weight, indices)
    if violation is not None:
        return lenient(violation, when=VERSION < (2, 1))

    bad = first(offsets[1:], offsets[1:] < offsets[:-1])
    if bad is None:
        return None
    return Violation(f"offset {bad.value} is less than the one before it", offsets, bad.position + 1, bad.value, None)
