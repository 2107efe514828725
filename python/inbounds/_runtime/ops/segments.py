"""Ops that cut a tensor into runs, by offsets or by lengths."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from . import forms
from .bounds import Violation, first, holds_indices, out_of_interval, out_of_order
from .registry import aten, only_if
from .values import ask


@only_if(forms.grouped_mm)
def _groups(self: Tensor, mat2: Tensor, offs: Tensor | None) -> Violation | None:
    """The offsets end each group, along whichever dimension the groups share."""
    if offs is None:
        return None

    if self.dim() == 3:
        return out_of_order(offs, mat2.shape[1], "a matrix of {} columns")
    if mat2.dim() == 3:
        return out_of_order(offs, self.shape[0], "a matrix of {} rows")
    return out_of_order(offs, min(self.shape[1], mat2.shape[0]), "an inner dimension of size {}")


@aten("_grouped_mm")
def grouped_mm(self: Tensor, mat2: Tensor, offs: Tensor | None = None, *_: Any, **__: Any) -> Violation | None:
    return _groups(self, mat2, offs)


@aten("_scaled_grouped_mm")
def scaled_grouped_mm(
    self: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, offs: Tensor | None = None, *_: Any, **__: Any
) -> Violation | None:
    # Two values of four bits share an element, so the shapes do not give the bound.
    if "float4" in str(self.dtype):
        return None
    return _groups(self, mat2, offs)


def _least_and_longest_total(lengths: Tensor) -> tuple[Tensor, ...]:
    return lengths.min().long(), lengths.sum(-1).max()


@aten("segment_reduce")
@only_if(forms.segment_reduce)
def segment_reduce(
    data: Tensor, *_: Any, lengths: Tensor | None = None, offsets: Tensor | None = None, **__: Any
) -> Violation | None:
    if offsets is not None:
        return out_of_order(offsets, data.shape[offsets.dim() - 1], "data of length {}")
    if lengths is None or not holds_indices(lengths):
        return None

    size = data.shape[lengths.dim() - 1]
    least, total = ask((lengths, _least_and_longest_total))[0]
    if least < 0:
        return out_of_interval(lengths, "length")

    bad = first(lengths, lengths.cumsum(-1) > size) if total > size else None
    if bad is None:
        return None
    return Violation(f"the lengths add up to {total}, and the data has {size}", lengths, bad.position, total, size)
