"""The tests that rules are made of. Each reads from the device once, and searches only after a failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from . import ranges
from .values import ExtremesWithout, ask, ends_and_least_step, extremes

# Some models start counting after their padding id.
HIGHEST_FIRST_POSITION = 2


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
    noun: str = ""
    """What the op calls one value."""
    low: int = 0
    ignored: int | None = None

    @property
    def counts_up(self) -> bool:
        """Whether the values count along the last dimension until they pass the bound, as positions do."""
        tensor = self.tensor
        if self.position is None or not tensor.dim() or tensor.is_floating_point() or self.value != self.bound:
            return False

        row, column = divmod(self.position, tensor.shape[-1])
        counted = tensor.reshape(-1, tensor.shape[-1])[row, : column + 1].tolist()
        starts_low = counted[0] <= HIGHEST_FIRST_POSITION and len(counted) > 2
        return bool(starts_low and counted == list(range(counted[0], counted[-1] + 1)))


@dataclass(frozen=True)
class Element:
    position: int
    value: Any


def side(tensor: Tensor, dim: int) -> int:
    return int(tensor.shape[dim]) if tensor.dim() else 1


def holds_indices(tensor: Tensor) -> bool:
    return bool(tensor.numel()) and not tensor.is_floating_point()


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
    span: Sequence[int] | None = None,
) -> Violation | None:
    """Indices must be from `low` to under `size`.

    `holder` words what they index, with `{}` for the size. `span` is their extremes, if those have been read.
    """
    if not holds_indices(index):
        return None

    least, most = span or ask((index, extremes if ignored is None else ExtremesWithout(ignored)))[0]
    if low <= least and most < size:
        ranges.note(noun, size, table, least, most)
        return None

    # The size may be a NumPy integer, and may not fit the indices' type.
    size, wide = int(size), index.long()
    wrong = (wide < low) | (wide >= size)
    bad = first(index, wrong if ignored is None else wrong & (wide != ignored))
    if bad is None:
        return None

    message = f"{noun} {bad.value} does not fit {holder.format(size)}"
    return Violation(message, index, bad.position, bad.value, size, table, noun=noun, low=int(low), ignored=ignored)


def out_of_order(offsets: Tensor, size: int, holder: str, *, ends: Sequence[int] | None = None) -> Violation | None:
    """Offsets must not fall, nor pass `size`. `ends` is their `ends_and_least_step`, if that has been read."""
    if not holds_indices(offsets):
        return None

    start, end, least_step = ends or ask((offsets, ends_and_least_step))[0]
    if start >= 0 and end <= size and least_step >= 0:
        return None

    bad = first(offsets, (offsets < 0) | (offsets > size))
    if bad is not None:
        return Violation(
            f"offset {bad.value} does not fit {holder.format(size)}", offsets, bad.position, bad.value, size
        )

    falls = offsets < offsets.roll(1, -1)
    falls[..., 0] = False
    bad = first(offsets, falls)
    if bad is None:
        return None
    return Violation(f"offset {bad.value} is less than the one before it", offsets, bad.position, bad.value, None)


def out_of_interval(
    tensor: Tensor, noun: str, *, most: int | None = None, span: Sequence[float] | None = None
) -> Violation | None:
    """Values must be from 0 up to and including `most`, and not NaN."""
    if tensor.numel() == 0:
        return None

    least, highest = span or ask((tensor, extremes))[0]
    if least >= 0 and (most is None or highest <= most):
        return None

    if most is None:
        allowed, wording = tensor >= 0, "0 or more"
    else:
        allowed, wording = (tensor >= 0) & (tensor <= most), f"between 0 and {most}"

    bad = first(tensor, ~allowed)
    if bad is None:
        return None
    return Violation(f"{noun} {bad.value} is not {wording}", tensor, bad.position, bad.value, most, noun=noun)


def lenient(violation: Violation | None, *, when: bool = True) -> Violation | None:
    """Marks a violation that the GPU lets through without an assert."""
    return None if violation is None else replace(violation, lenient=when)
