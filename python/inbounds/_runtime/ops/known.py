"""What has been read from a tensor on a device, kept for as long as the tensor is unchanged.

PyTorch counts a tensor's writes in its version. It misses those made through `.data`, by a graph's replay, by a
collective and by a custom kernel. The hooks report the first two. For the rest, `values.py` confirms a remembered
answer now and then, and a tensor that has changed unseen is never trusted again.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

# A buffer may be sliced to a new length at every step.
MOST_ANSWERS = 16

# The notes lie on the storage. An attribute of the tensor would be pickled with it, and a weak reference to the tensor
# would make `swap_tensors` fail.
_NOTES = "_inbounds_known"


@dataclass
class Answer:
    numbers: list[Any]
    uses: int = 0


@dataclass
class Notes:
    """On one storage."""

    state: Hashable = None
    """The era, the tensor that owns the storage, and its version."""
    answers: dict[Hashable, Answer] = field(default_factory=dict)
    trusted: bool = True


_era: object = None
"""None while nobody reports the writes that PyTorch does not count."""


def begin_era() -> None:
    """Forgets every answer."""
    global _era
    _era = object()


def end_era() -> None:
    global _era
    _era = None


def forget_all() -> None:
    if _era is not None:
        begin_era()


def distrust(tensor: Tensor) -> None:
    if _can_have_notes(tensor):
        notes_on(tensor).trusted = False


def is_trusted(tensor: Tensor) -> bool:
    """Whether the tensor's version is believed to count all its writes."""
    if _era is None or not _can_have_notes(tensor):
        return False

    notes = getattr(tensor.untyped_storage(), _NOTES, None)
    return notes is None or bool(notes.trusted)


def notes_on(tensor: Tensor) -> Notes:
    storage = tensor.untyped_storage()
    notes: Notes | None = getattr(storage, _NOTES, None)
    if notes is None:
        notes = Notes()
        setattr(storage, _NOTES, notes)
    return notes


def recall(tensor: Tensor, question: Hashable) -> Answer | None:
    if not _has_a_version(tensor):
        return None

    notes = notes_on(tensor)
    if notes.state != _state(tensor):
        return None
    return notes.answers.get(_key(tensor, question))


def remember(tensor: Tensor, question: Hashable, numbers: list[Any]) -> None:
    if not _has_a_version(tensor):
        return

    notes, state = notes_on(tensor), _state(tensor)
    if notes.state != state or len(notes.answers) >= MOST_ANSWERS:
        if _has_aliases(tensor):
            return
        notes.state, notes.answers = state, {}
    notes.answers[_key(tensor, question)] = Answer(numbers)


def _can_have_notes(tensor: Tensor) -> bool:
    if type(tensor) not in (Tensor, Parameter) or tensor.is_floating_point() or tensor.is_cpu:
        return False
    return tensor.layout == torch.strided and not tensor.is_nested and torch._C._has_storage(tensor)


def _has_a_version(tensor: Tensor) -> bool:
    if not is_trusted(tensor) or tensor.is_inference():
        return False

    # Inside `__torch_dispatch__`, a write counts on the subclass and not on the tensor that it wraps.
    return not torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.PythonTLSSnapshot)


def _has_aliases(tensor: Tensor) -> bool:
    """Another tensor on the same storage may have a version of its own."""
    if not hasattr(torch._C, "_storage_Use_Count"):
        return True

    storage = tensor.untyped_storage()
    # The storage's Python object is one user, and a view's base another.
    expected = 2 if tensor._base is None else 3
    return bool(torch._C._storage_Use_Count(storage._cdata) > expected)


def _state(tensor: Tensor) -> Hashable:
    owner = tensor if tensor._base is None else tensor._base
    return _era, owner._cdata, tensor._version


def _key(tensor: Tensor, question: Hashable) -> Hashable:
    return question, tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride()
