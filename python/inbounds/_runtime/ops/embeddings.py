"""Lookups in an embedding table."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from . import forms
from .bounds import Violation, holds_indices, lenient, out_of_order, out_of_range, side
from .registry import aten, legacy, only_if
from .values import VERSION, ask, ends_and_least_step, extremes

TABLE = "an embedding table with {} rows"


@aten("embedding", raises_on_cpu=True)
@only_if(forms.embedding)
def embedding(weight: Tensor, indices: Tensor, *_: Any, **__: Any) -> Violation | None:
    if getattr(indices, "is_nested", False):
        indices = indices.values()
    return out_of_range(indices, side(weight, 0), "id", TABLE, table=weight)


@aten("embedding_renorm")
@only_if(forms.embedding)
def embedding_renorm(weight: Tensor, indices: Tensor, *_: Any, **__: Any) -> Violation | None:
    rows = side(weight, 0)
    return out_of_range(indices, rows, "id", TABLE, low=-rows, table=weight)


@aten("_embedding_bag", "_embedding_bag_forward_only")
@legacy("embedding_bag")
@only_if(forms.embedding_bag)
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    *_: Any,
    **__: Any,
) -> Violation | None:
    span = ends = None
    if holds_indices(indices) and holds_indices(offsets):
        span, ends = ask((indices, extremes), (offsets, ends_and_least_step))

    violation = out_of_range(indices, side(weight, 0), "id", TABLE, table=weight, span=span)
    if violation is not None:
        # Older kernels check nothing. The CPU's gives a wrong sum, and a GPU's writes out of bounds in backward.
        return lenient(violation, when=VERSION < (2, 1) and weight.device.type == "cpu")

    violation = out_of_order(offsets, indices.numel(), "an input of {} ids", ends=ends)
    if violation is None:
        return None

    # CUDA takes the start of the first bag and the end of the last from the input.
    is_unread = violation.position == 0 or (include_last_offset and violation.position == offsets.numel() - 1)
    return lenient(violation, when=is_unread and offsets.is_cuda)
