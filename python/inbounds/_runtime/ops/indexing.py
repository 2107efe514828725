"""Reading and writing a tensor by indices."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .bounds import Violation, lenient, out_of_range, side
from .registry import aten, composite, legacy


def is_mask(index: Tensor) -> bool:
    return index.dtype in (torch.bool, torch.uint8)


def _width(index: Tensor | None) -> int:
    """How many dimensions one part of a key stands for."""
    return int(index.dim()) if index is not None and is_mask(index) else 1


def _along(self: Tensor, dim: int, index: Tensor, *, wraps: bool = False) -> Violation | None:
    size = side(self, dim)
    return out_of_range(index, size, "index", f"dimension {dim} of size {{}}", low=-size if wraps else 0, table=self)


@aten("index", "_index_put_impl")
@legacy("index_put")
def index(self: Tensor, indices: Sequence[Tensor | None], *_: Any, **__: Any) -> Violation | None:
    dim = 0
    for item in indices:
        if item is not None and not is_mask(item):
            violation = _along(self, dim, item, wraps=True)
            if violation is not None:
                return None if _selects_nothing(self, indices) else violation
        dim += _width(item)

    return None


def _selects_nothing(self: Tensor, indices: Sequence[Tensor | None]) -> bool:
    """PyTorch checks no index when the result is empty."""
    kept = list(self.shape)
    dim = 0
    for item in indices:
        width = _width(item)
        if item is not None:
            if item.numel() == 0 or (is_mask(item) and not item.any()):
                return True
            kept[dim : dim + width] = [1] * width
        dim += width

    return 0 in kept


@aten("gather", "scatter", "scatter_add", "scatter_reduce")
def gather(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _along(self, dim, index)


@aten("index_select", "index_add", "index_reduce", "index_copy")
def index_select(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    # With another dimension empty, no element is touched.
    if self.numel() == 0 and side(self, dim) != 0:
        return None
    return _along(self, dim, index)


@aten("index_fill")
def index_fill(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    if self.numel() == 0:
        return None
    return _along(self, dim, index, wraps=True)


@aten("take", "put")
def take(self: Tensor, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return out_of_range(index, self.numel(), "index", "a tensor of {} elements", low=-self.numel(), table=self)


@composite("take_along_dim", torch, Tensor)
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None, **_: Any) -> Violation | None:
    if dim is None:
        return out_of_range(indices, input.numel(), "index", "a tensor of {} elements", table=input)

    wraps = _take_along_dim_wraps()
    return lenient(_along(input, dim, indices, wraps=wraps), when=wraps)


@functools.lru_cache(maxsize=None)
def _take_along_dim_wraps() -> bool:
    """Newer versions wrap any index, in code that every device shares."""
    try:
        torch.ones(1, device="cpu").take_along_dim(torch.ones(1, dtype=torch.long, device="cpu"), dim=0)
    except (IndexError, RuntimeError):
        return False
    return True


@aten("max_unpool2d", "max_unpool3d")
def max_unpool(self: Tensor, indices: Tensor, output_size: Sequence[int], *_: Any, **__: Any) -> Violation | None:
    return out_of_range(indices, torch.Size(output_size).numel(), "index", "an output of {} elements")


@composite("sparse_coo_tensor", torch)
def sparse_coo_tensor(indices: Any, values: Any, size: Sequence[int] = (), **_: Any) -> Violation | None:
    for row, length in zip(torch.as_tensor(indices), size):
        violation = out_of_range(row, length, "index", "a sparse dimension of size {}")
        if violation is not None:
            return lenient(violation)

    return None
