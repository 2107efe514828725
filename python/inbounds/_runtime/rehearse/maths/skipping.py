"""What an op gives when it is skipped, and which ops can be."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ..tags import SIMULATED, Level, Tag, is_simulated, put, tag_of
from . import shapes
from .hollow import LARGE, POOL, hollow, is_inexact, solid
from .kinds import Kind


def skip(func: Any, kind: Kind, args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> Any:
    """Results in the op's place. None if it is small, or if they are such as an index is made of."""
    if kind.name == "empty_like" and kwargs.get("dtype") is None:
        return hollow(tensors[0].shape, tensors[0].dtype)

    inputs = max(tensor.numel() for tensor in (tensors[1:] if kind.name == "embedding" else tensors))
    if inputs < LARGE and not kind.is_heavy and not kind.is_pointwise:
        return None

    shaped = shapes.results(func, kind, args, kwargs)
    if shaped is None:
        return None

    outputs = shapes.largest(shaped)
    if kind.reads_no_values and outputs < POOL:
        return None
    if max(inputs, outputs) < LARGE:
        return None

    # The places of the largest values may be any, and 0 is always valid.
    is_search = kind.name.startswith("max_pool") or (inputs > POOL and kind.name in ("argmax", "argmin", "max", "min"))
    return shapes.stand_ins(shaped) if is_search or shapes.are_inexact(shaped) else None


def is_write_skipped(written: list[Tensor], tags: list[Tag]) -> bool:
    """Nothing is written into a hollow tensor, and no noise into a weight, which a real step may need."""
    if not any(tag.level is Level.SIMULATED for tag in tags):
        return False

    targets = [tag_of(tensor) for tensor in written]
    if any(tag.hollow or tag.weight for tag in targets):
        return True
    if not all(is_inexact(tensor.dtype) and tensor.numel() >= POOL for tensor in written):
        return False

    for tensor in written:
        put(tensor, SIMULATED)
    return True


def written_results(func: Any, kind: Kind, written: list[Tensor]) -> Any:
    count = len(func._schema.returns)
    if count == 0:
        return None
    return written[0] if count == 1 else tuple(written[:count])


def communicate(func: Any, args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> Any:
    """Other ranks are waiting, so a collective always runs, and on memory that it may write to."""
    if not any(map(is_simulated, tensors)):
        return func(*args, **kwargs)

    def sendable(value: Any) -> Any:
        if isinstance(value, list):
            return [sendable(item) for item in value]
        if not isinstance(value, Tensor):
            return value

        tag = tag_of(value)
        if not tag.hollow and not tag.weight:
            put(value, SIMULATED)
        return solid(value) if tag.hollow else value

    return func(*map(sendable, args), **kwargs)
