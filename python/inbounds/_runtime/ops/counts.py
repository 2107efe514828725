"""Ops that assert on a count or a condition, and not on an index."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import forms
from .bounds import Violation, out_of_interval
from .registry import aten, legacy, only_if


@aten("masked_scatter", raises_on_cpu=True)
@only_if(forms.masked_scatter)
def masked_scatter(self: Tensor, mask: Tensor, source: Tensor, *_: Any, **__: Any) -> Violation | None:
    needed = int(torch.broadcast_tensors(self, mask)[1].sum())
    if needed <= source.numel():
        return None

    message = f"the mask selects {needed} elements, and the source has {source.numel()}"
    return Violation(message, mask, None, needed, source.numel())


@aten("repeat_interleave")
@only_if(forms.repeat_interleave)
def repeat_interleave(repeats: Tensor, *_: Any, output_size: int | None = None, **__: Any) -> Violation | None:
    violation = out_of_interval(repeats, "repeat count")
    if violation is not None or output_size is None:
        return violation

    total = int(repeats.sum())
    if total == output_size:
        return None

    message = f"the repeats add up to {total}, and output_size is {output_size}"
    return Violation(message, repeats, None, total, output_size)


@legacy("repeat_interleave")
def repeat_interleave_in_python(self: Tensor, repeats: Any = None, *_: Any, **__: Any) -> Violation | None:
    counts = self if repeats is None else repeats
    if not isinstance(counts, Tensor):
        return None
    return repeat_interleave(counts.reshape(-1))


@aten("_assert_async")
@legacy("_assert_async")
def assert_async(self: Tensor, assert_msg: str = "") -> Violation | None:
    if self.numel() != 1 or self.item():
        return None
    return Violation(assert_msg or "an asserted tensor is zero", self, None, 0, None)
