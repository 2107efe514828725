"""A hollow tensor has a shape, one stored element and zero strides. Where values are needed, noise stands in."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from ..tags import HOLLOW, SIMULATED, put, tag_of

LARGE = 16_384
"""A result of this many elements is worth leaving hollow."""

# Noise passes for a probability, a size and a logit alike.
LEAST, MOST = 0.05, 0.95
POOL = 1 << 20
OFFSETS = 4099

_NOISE_AT = "_inbounds_noise_at"
_offsets = itertools.count(step=61)


def is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def hollow(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return _element(dtype).as_strided(shape, (0,) * len(shape))


@lru_cache(maxsize=None)
def _element(dtype: torch.dtype) -> Tensor:
    element = torch.full((1,), 0.5, device="cpu").to(dtype)
    put(element, HOLLOW)
    return element


def stand_in(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """For the result of a skipped op. Integers come out as 0, which is a valid place in anything."""
    if math.prod(shape) >= LARGE:
        return hollow(shape, dtype)

    tensor = noise(shape, dtype, next(_offsets)).clone()
    put(tensor, SIMULATED)
    return tensor


@lru_cache(maxsize=None)
def _pool(dtype: torch.dtype) -> Tensor:
    # A generator of its own leaves the script's random stream alone.
    pool = torch.empty(POOL + OFFSETS, dtype=torch.float32, device="cpu")
    return pool.uniform_(LEAST, MOST, generator=torch.Generator().manual_seed(0)).to(dtype)


def noise(shape: Sequence[int], dtype: torch.dtype, offset: int) -> Tensor:
    """Shared with other callers, so not to be written to. Past the size of the pool, it repeats."""
    pool, offset = _pool(dtype), offset % OFFSETS
    if shape and shape[-1] > POOL:
        return pool.repeat(shape[-1] // POOL + 1)[: shape[-1]].expand(shape)

    strides, span = [], 1
    for size in reversed(shape):
        fits = span * size <= POOL
        strides.append(span if fits else 0)
        span *= max(size, 1) if fits else 1
    return pool.as_strided(shape, strides[::-1], offset)


def filled(value: Any) -> Any:
    """An op's argument, with noise for what is hollow. One tensor always gets the same noise."""
    if isinstance(value, (list, tuple)) and any(isinstance(item, Tensor) for item in value):
        return [filled(item) for item in value]
    if not isinstance(value, Tensor) or not tag_of(value).hollow:
        return value

    offset = vars(value).setdefault(_NOISE_AT, next(_offsets))
    return noise(value.shape, value.dtype, offset)


def solid(tensor: Tensor) -> Tensor:
    """A simulated tensor in contiguous memory of its own."""
    copy: Tensor = filled(tensor).clone(memory_format=torch.contiguous_format)
    put(copy, SIMULATED)
    return copy
