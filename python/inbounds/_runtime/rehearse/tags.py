"""Where a tensor's values came from. The tag lies on the storage, so views share it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Parameter

_TAG = "_inbounds_tag"


class Level(IntEnum):
    """How far the values can be believed."""

    DATA = 0
    """From a loader, or constants."""
    PICKED = 1
    """Data that a simulated index selected, as in a detector's matching."""
    MODEL = 2
    """Real maths on the initial weights."""
    SIMULATED = 3
    """From an op that was skipped."""


class Form(IntEnum):
    """How the values relate to those of their fields."""

    VERBATIM = 0
    MAPPED = 1
    """Each is a function of one element."""
    MIXED = 2


class Tag(NamedTuple):
    level: Level = Level.DATA
    fields: frozenset[Any] = frozenset()
    """The `Field`s of batches, and the `Table`s of a script that batches by hand."""
    form: Form = Form.VERBATIM
    chosen: bool = False
    """Whether something other than the fields themselves decided which of their elements are here."""
    built: bool = False
    """Whether Python made some of the values during a step, from who knows what."""
    suspect: bool = False
    """Whether it did so after it had read simulated values."""
    on_device: bool = False
    poisoned: bool = False
    """Whether it descends from an input that holds NaN."""
    weight: bool = False
    hollow: bool = False
    kept: Tensor | None = None
    """The mask, itself data, by which these elements were chosen from their field."""
    edited: Tensor | None = None
    """Their field as the script rewrote it in place, of which these elements are plain copies."""


PLAIN = Tag()
SIMULATED = Tag(Level.SIMULATED, on_device=True)
HOLLOW = SIMULATED._replace(hollow=True)


def _holder(tensor: Tensor) -> Any:
    try:
        return tensor.untyped_storage()
    except (NotImplementedError, RuntimeError):
        # Sparse tensors have none.
        return tensor


def tag_of(tensor: Tensor) -> Tag:
    holder = _holder(tensor)
    tag: Tag = getattr(holder, _TAG, PLAIN)
    if type(tensor) is Tensor or tag.weight or tag.hollow:
        return tag

    if isinstance(tensor, Parameter) and tensor.is_floating_point():
        tag = tag._replace(level=max(tag.level, Level.MODEL), weight=True)
        put(tensor, tag)
    return tag


def put(tensor: Tensor, tag: Tag) -> None:
    holder = _holder(tensor)
    # An attribute of a tensor is pickled with it, so it must not refer to a batch.
    setattr(holder, _TAG, tag._replace(fields=frozenset()) if holder is tensor else tag)


def is_simulated(tensor: Tensor) -> bool:
    return tag_of(tensor).level is Level.SIMULATED


@contextmanager
def unobserved() -> Iterator[None]:
    """The rehearsal's own ops are neither skipped nor tagged."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield
