"""The shapes and types of an op's results, without running it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .hollow import is_inexact, stand_in
from .kinds import Kind

# Batches of varying shape would otherwise grow the cache with the dataset.
MOST_REMEMBERED = 20_000


class Shaped(NamedTuple):
    shape: tuple[int, ...]
    dtype: torch.dtype


_remembered: dict[Hashable, Any] = {}


def results(func: Any, kind: Kind, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """With a `Shaped` for each tensor. None if the op refuses these arguments, or its shapes depend on values."""
    try:
        key = (func, _key(args), _key(tuple(kwargs.items())) if kwargs else None)
        return _remembered[key]
    except TypeError:
        return _infer(func, kind, args, kwargs)
    except KeyError:
        pass

    if len(_remembered) >= MOST_REMEMBERED:
        _remembered.clear()
    shaped = _remembered[key] = _infer(func, kind, args, kwargs)
    return shaped


def _key(values: Any) -> Hashable:
    key: list[Any] = []
    for value in values:
        if isinstance(value, Tensor):
            key.append((value.shape, value.dtype))
        elif isinstance(value, (list, tuple)):
            key.append(_key(value))
        else:
            # 1, 1.0 and True are equal, and promote differently.
            key.append((type(value), value))
    return tuple(key)


def _infer(func: Any, kind: Kind, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        if kind.is_pointwise:
            return _pointwise(func, args, kwargs)

        on_meta = {name: "meta" if name == "device" else _on_meta(value) for name, value in kwargs.items()}
        return _shaped(func(*map(_on_meta, args), **on_meta))
    except (RuntimeError, ValueError, TypeError, IndexError, AssertionError, AttributeError):
        # The op then runs on noise, and raises its own error if it has one.
        return None


def _pointwise(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Shaped:
    """Most meta kernels for these are slow Python. One element of each argument tells the type."""
    shapes = [value.shape[::-1] for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
    shape = []
    for sizes in itertools.zip_longest(*shapes, fillvalue=1):
        (size,) = set(sizes) - {1} or {1}
        shape.append(size)

    result = func(*map(_one_element, args), **{name: _one_element(value) for name, value in kwargs.items()})
    if not result.is_cpu:
        raise NotImplementedError
    return Shaped(tuple(shape[::-1]), result.dtype)


def _one_element(value: Any) -> Any:
    return torch.ones((1,) * value.dim(), dtype=value.dtype, device="cpu") if isinstance(value, Tensor) else value


def _on_meta(value: Any) -> Any:
    if isinstance(value, Tensor):
        return torch.empty(value.shape, dtype=value.dtype, device="meta")
    if isinstance(value, (list, tuple)):
        return [_on_meta(item) for item in value]
    return value


def _shaped(result: Any) -> Any:
    if isinstance(result, Tensor):
        return Shaped(tuple(result.shape), result.dtype)
    if isinstance(result, (list, tuple)):
        return [_shaped(item) for item in result]
    return result


def _each(shaped: Any) -> Iterator[Shaped]:
    if isinstance(shaped, Shaped):
        yield shaped
    elif isinstance(shaped, list):
        for item in shaped:
            yield from _each(item)


def largest(shaped: Any) -> int:
    return max((math.prod(each.shape) for each in _each(shaped)), default=0)


def are_inexact(shaped: Any) -> bool:
    types = [each.dtype for each in _each(shaped)]
    return bool(types) and all(map(is_inexact, types))


def stand_ins(shaped: Any) -> Any:
    if isinstance(shaped, Shaped):
        return stand_in(*shaped)
    if isinstance(shaped, list):
        return tuple(stand_ins(item) for item in shaped)
    return shaped
