"""Random draws, whose probabilities and rates must be valid."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import forms
from .bounds import Violation, first, out_of_interval
from .registry import aten, only_if


@aten("bernoulli")
def bernoulli(self: Tensor, p: Any = None, *_: Any, **__: Any) -> Violation | None:
    probabilities = self if p is None else p
    if not isinstance(probabilities, Tensor) or not probabilities.is_floating_point():
        return None
    return out_of_interval(probabilities, "probability", most=1)


@aten("bernoulli_")
def bernoulli_(self: Tensor, p: Any = 0.5, *_: Any, **__: Any) -> Violation | None:
    """Here `self` is only written to, even when `p` is left out."""
    return bernoulli(self, p)


@aten("poisson")
def poisson(self: Tensor, *_: Any, **__: Any) -> Violation | None:
    return out_of_interval(self, "rate") if self.is_floating_point() else None


@aten("multinomial")
@only_if(forms.multinomial)
def multinomial(self: Tensor, *_: Any, **__: Any) -> Violation | None:
    if self.numel() == 0:
        return None

    invalid = ~(torch.isfinite(self) & (self >= 0))
    in_empty_row = (self.sum(-1, keepdim=True) == 0).expand_as(self)
    if not (invalid | in_empty_row).any():
        return None

    bad = first(self, invalid)
    if bad is not None:
        message = f"probability {bad.value} is not a finite number of 0 or more"
        return Violation(message, self, bad.position, bad.value, None, noun="probability")

    bad = first(self, in_empty_row)
    if bad is None:
        return None
    return Violation("a row of probabilities sums to 0", self, bad.position, 0, None, noun="probability")
