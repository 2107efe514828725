"""A compiled extension reads its tensors' memory directly, so a hollow one must never reach it."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from ...patch import Function
from ..tags import SIMULATED, is_simulated, put, tag_of, unobserved
from .flow import tensors_in
from .hollow import solid


def on_solid_tensors(run: Function) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        with unobserved():
            tensors = tensors_in((*args, *kwargs.values()))
            result = run(*map(_solid, args), **{name: _solid(value) for name, value in kwargs.items()})
            if any(map(is_simulated, tensors)):
                _mark_outputs(tensors + tensors_in((result,)))
        return result

    return call


def skipped(run: Function) -> Function:
    """For a heavy function that fills tensors which it is given, and returns nothing."""

    def call(*args: Any, **kwargs: Any) -> None:
        tensors = tensors_in((*args, *kwargs.values()))
        with unobserved():
            if any(map(is_simulated, tensors)):
                _mark_outputs(tensors)
            else:
                run(*args, **kwargs)

    return call


def _solid(value: Any) -> Any:
    return solid(value) if isinstance(value, Tensor) and tag_of(value).hollow else value


def _mark_outputs(tensors: list[Tensor]) -> None:
    """Nothing says which tensors were written to, but neither a weight nor a batch's data is."""
    for tensor in tensors:
        tag = tag_of(tensor)
        if not tag.hollow and not tag.weight and not tag.fields:
            put(tensor, SIMULATED)
