"""`x[key]` for versions of torch whose dispatcher cannot be hooked."""

from __future__ import annotations

import ctypes
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from . import preconditions

_PLAIN = (int, slice, type(None), type(Ellipsis))
# Positions, in pointers, of tp_as_sequence in a type and of sq_item and sq_ass_item in that table.
_AS_SEQUENCE, _ITEM_SLOTS = 13, (3, 5)
_PY_SQ_ITEM = 44


def rule(self: Tensor, key: Any, *_: Any) -> preconditions.Violation | None:
    """Applies the key's integers and slices first, as PyTorch does, and checks the index tensors against the rest."""
    # A list of sequences is read as a tuple.
    nested = isinstance(key, list) and any(not isinstance(part, int) for part in key)
    parts = tuple(key) if nested or isinstance(key, tuple) else (key,)
    parts = tuple(int(part) if _is_one_number(part) else part for part in parts)
    if all(isinstance(part, _PLAIN) for part in parts):
        return None
    tensors = [None if isinstance(part, _PLAIN) else torch.as_tensor(part) for part in parts]
    if any(isinstance(part, bool) for part in parts) or any(item is not None and not item.dim() for item in tensors):
        return None
    widths = [
        item.dim()
        if item is not None and item.dtype in preconditions.MASK_TYPES
        else int(part is not None and part is not Ellipsis)
        for part, item in zip(parts, tensors)
    ]
    basic: list[Any] = []
    indices: list[Tensor | None] = []
    for part, item, width in zip(parts, tensors, widths):
        basic += [part] if item is None else [slice(None)] * width
        if part is Ellipsis:
            indices += [None] * (self.dim() - sum(widths))
        elif not isinstance(part, int):
            indices.append(item)
    return preconditions.index(self.detach()[tuple(basic)], indices)


def _is_one_number(part: Any) -> bool:
    return isinstance(part, Tensor) and not part.dim() and part.dtype not in preconditions.MASK_TYPES


def _sequence_table(kind: type) -> Any:
    pointers = ctypes.POINTER(ctypes.c_void_p)
    return ctypes.cast(ctypes.cast(id(kind), pointers)[_AS_SEQUENCE], pointers)


def can_be_wrapped() -> bool:
    """Whether this interpreter lays out its types as `stay_no_sequence` assumes."""
    probe = type("Probe", (), {"__getitem__": lambda self, key: None})
    get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(("PyType_GetSlot", ctypes.pythonapi))
    return bool(
        object.__basicsize__ == 2 * ctypes.sizeof(ctypes.c_void_p)
        and _sequence_table(probe)[_ITEM_SLOTS[0]] == get_slot(probe, _PY_SQ_ITEM)
    )


def _clear_slots(kind: Any) -> None:
    inherits = kind.__getitem__ is Tensor.__getitem__
    for slot in _ITEM_SLOTS if inherits else ():
        _sequence_table(kind)[slot] = None
    for subclass in kind.__subclasses__():
        _clear_slots(subclass)


def stay_no_sequence(undo: ExitStack) -> None:
    """Undo a side effect of wrapping `__getitem__`.

    Python then counts tensors as sequences, and PyTorch would read `x[indices]` as a tuple of indices and refuse
    `torch.tensor([a, b])`. Only the C-level slots can say otherwise.
    """
    _clear_slots(Tensor)
    Tensor.__init_subclass__ = classmethod(lambda kind, **_: _clear_slots(kind))
    undo.callback(delattr, Tensor, "__init_subclass__")
