"""The tests that rules are made of. Each reads from the device once, and searches only after a failure."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2] if part.isdigit())


@dataclass(frozen=True)
class Violation:
    message: str
    tensor: Tensor
    position: int | None
    """Of the first offending element, in the flattened tensor. None if no one element is to blame."""
    value: float | None
    bound: int | None
    table: Tensor | None = None
    lenient: bool = False
    """Whether the GPU lets it through without an assert."""


@dataclass(frozen=True)
class Element:
    position: int
    value: Any


def side(tensor: Tensor, dim: int) -> int:
    return int(tensor.shape[dim]) if tensor.dim() else 1


def _extremes(tensor: Tensor) -> list[Any]:
    pair = tensor.aminmax() if VERSION >= (1, 11) else (tensor.min(), tensor.max())
    if tensor.device.type == "cpu":
        return [pair[0].item(), pair[1].item()]

    # One copy to the host is one wait for the GPU.
    return list(torch.stack(pair).tolist())


def first(tensor: Tensor, wrong: Tensor) -> Element | None:
    positions = wrong.reshape(-1).nonzero()
    if not len(positions):
        return None

    position = int(positions[0])
    return Element(position, tensor.reshape(-1)[position].item())


def out_of_range(
    index: Tensor,
    size: int,
    noun: str,
    holder: str,
    *,
    low: int = 0,
    ignored: int | None = None,
    table: Tensor | None = None,
) -> Violation | None:
    """Indices must be from `low` to under `size`. `holder` words what they index, with `{}` for the size."""
    if index.numel() == 0 or index.is_floating_point():
        return None

    checked = index
    if ignored is not None:
        checked = index.long().masked_fill(index.long() == ignored, 0)

    least, most = _extremes(checked)
    if low <= least and most < size:
        return None

    bad = first(index, (checked < low) | (checked >= size))
    if bad is None or bad.value == ignored:
        return None

    message = f"{noun} {bad.value} does not fit {holder.format(size)}"
    return Violation(message, index, bad.position, bad.value, size, table)


def out_of_interval(tensor: Tensor, noun: str, *, most: int | None = None) -> Violation | None:
    """Values must be from 0 up to and including `most`, and not NaN."""
    if tensor.numel() == 0:
        return None

    least, highest = _extremes(tensor)
    if least >= 0 and (most is None or highest <= most):
        return None

    if most is None:
        allowed, wording = tensor >= 0, "0 or more"
    else:
        allowed, wording = (tensor >= 0) & (tensor <= most), f"between 0 and {most}"

    bad = first(tensor, ~allowed)
    if bad is None:
        return None
    return Violation(f"{noun} {bad.value} is not {wording}", tensor, bad.position, bad.value, most)


def lenient(violation: Violation | None, *, when: bool = True) -> Violation | None:
    """Marks a violation that the GPU lets through without an assert."""
    return None if violation is None else replace(violation, lenient=when)
