"""Reading and writing a tensor by indices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from . import forms
from .bounds import Violation, holds_indices, lenient, out_of_range, side
from .forms import is_mask, width
from .registry import aten, composite, legacy, only_if
from .values import ask, extremes


def _along(
    self: Tensor, dim: int, index: Tensor, *, wraps: bool = False, span: Sequence[int] | None = None
) -> Violation | None:
    size = side(self, dim)
    holder = f"dimension {dim} of size {{}}"
    return out_of_range(index, size, "index", holder, low=-size if wraps else 0, table=self, span=span)


def _written_along(self: Tensor, dim: int, index: Tensor) -> Violation | None:
    """With deterministic algorithms CUDA writes by `index_put`, where a negative index counts from the end."""
    violation = _along(self, dim, index)
    if violation is None or not _writes_by_index_put(self):
        return violation
    return _along(self, dim, index, wraps=True) or lenient(violation)


def _writes_by_index_put(self: Tensor) -> bool:
    return bool(self.is_cuda and torch.are_deterministic_algorithms_enabled())


@aten("index", "_index_put_impl", raises_on_cpu=True)
@legacy("index_put")
@only_if(forms.index)
def index(self: Tensor, indices: Sequence[Tensor | None], *_: Any, **__: Any) -> Violation | None:
    by_dim = {}
    dim = 0
    for item in indices:
        if item is not None and not is_mask(item) and holds_indices(item):
            by_dim[dim] = item
        dim += width(item)

    spans = ask(*((item, extremes) for item in by_dim.values()))
    for (dim, item), span in zip(by_dim.items(), spans):
        violation = _along(self, dim, item, wraps=True, span=span)
        if violation is not None:
            return None if _selects_nothing(self, indices) else violation

    return None


def _selects_nothing(self: Tensor, indices: Sequence[Tensor | None]) -> bool:
    """PyTorch checks no index when the result is empty."""
    kept = list(self.shape)
    dim = 0
    for item in indices:
        if item is not None:
            if item.numel() == 0 or (is_mask(item) and not item.any()):
                return True
            kept[dim : dim + width(item)] = [1] * width(item)
        dim += width(item)

    return 0 in kept


@aten("gather", raises_on_cpu=True)
@only_if(forms.gather)
def gather(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _along(self, dim, index)


@aten("scatter", "scatter_add", "scatter_reduce", raises_on_cpu=True)
@only_if(forms.scatter)
def scatter(self: Tensor, dim: int, index: Tensor, src: Any = None, *_: Any, **__: Any) -> Violation | None:
    # A scalar is written by the usual kernel, whatever the algorithms.
    return _written_along(self, dim, index) if isinstance(src, Tensor) else _along(self, dim, index)


def _touches_nothing(self: Tensor, dim: int) -> bool:
    """Whether another dimension is empty."""
    return self.numel() == 0 and side(self, dim) != 0


@aten("index_select", raises_on_cpu=True)
@only_if(forms.by_slices)
def index_select(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return None if _touches_nothing(self, dim) else _along(self, dim, index, wraps=self.is_sparse)


@aten("index_add", "index_copy", raises_on_cpu=True)
@only_if(forms.by_slices)
def index_add(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return None if _touches_nothing(self, dim) else _written_along(self, dim, index)


@aten("index_reduce")
@only_if(forms.by_slices)
def index_reduce(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return None if _touches_nothing(self, dim) else _along(self, dim, index)


@aten("index_fill", raises_on_cpu=True)
@only_if(forms.index_fill)
def index_fill(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    if self.numel() == 0:
        return None
    return _along(self, dim, index, wraps=True)


@aten("take", "put", raises_on_cpu=True)
@only_if(forms.take)
def take(self: Tensor, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return out_of_range(index, self.numel(), "index", "a tensor of {} elements", low=-self.numel(), table=self)


@composite("take_along_dim", torch, Tensor)
@only_if(forms.take_along_dim)
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None, **_: Any) -> Violation | None:
    if dim is None:
        return out_of_range(indices, input.numel(), "index", "a tensor of {} elements", table=input)

    wraps = _take_along_dim_wraps()
    return lenient(_along(input, dim, indices, wraps=wraps), when=wraps)


@lru_cache(maxsize=None)
def _take_along_dim_wraps() -> bool:
    """Newer versions wrap any index, in code that every device shares."""
    try:
        torch.ones(1, device="cpu").take_along_dim(torch.ones(1, dtype=torch.long, device="cpu"), dim=0)
    except (IndexError, RuntimeError):
        return False
    return True


@aten("max_unpool2d", "max_unpool3d")
@only_if(forms.max_unpool)
def max_unpool(self: Tensor, indices: Tensor, output_size: Sequence[int], *_: Any, **__: Any) -> Violation | None:
    return out_of_range(indices, torch.Size(output_size).numel(), "index", "an output of {} elements")
