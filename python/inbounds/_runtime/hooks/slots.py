"""Undoes a side effect of wrapping `Tensor.__getitem__`.

Python then counts tensors as sequences, and PyTorch would read `x[indices]` as a tuple of indices and refuse
`torch.tensor([a, b])`. Only the C-level slots can say otherwise.
"""

from __future__ import annotations

import ctypes
from contextlib import ExitStack
from typing import Any

from torch import Tensor

# Positions, in pointers, of tp_as_sequence in a type, and of two slots in that table.
_AS_SEQUENCE = 13
_SQ_ITEM = 3
_SQ_ASS_ITEM = 5
# The number by which `PyType_GetSlot` knows sq_item.
_PY_SQ_ITEM = 44


def _sequence_table(kind: type) -> Any:
    pointers = ctypes.POINTER(ctypes.c_void_p)
    return ctypes.cast(ctypes.cast(id(kind), pointers)[_AS_SEQUENCE], pointers)


def can_be_cleared() -> bool:
    """Whether this interpreter lays out its types as assumed here."""
    if object.__basicsize__ != 2 * ctypes.sizeof(ctypes.c_void_p):
        return False

    probe = type("Probe", (), {"__getitem__": lambda self, key: None})
    get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(("PyType_GetSlot", ctypes.pythonapi))
    return bool(_sequence_table(probe)[_SQ_ITEM] == get_slot(probe, _PY_SQ_ITEM))


def _clear_slots(kind: Any) -> None:
    # A subclass with a `__getitem__` of its own was a sequence before.
    if kind.__getitem__ is Tensor.__getitem__:
        table = _sequence_table(kind)
        table[_SQ_ITEM] = table[_SQ_ASS_ITEM] = None

    for subclass in kind.__subclasses__():
        _clear_slots(subclass)


def stay_no_sequence(undo: ExitStack) -> None:
    _clear_slots(Tensor)

    Tensor.__init_subclass__ = classmethod(lambda kind, **_: _clear_slots(kind))
    undo.callback(delattr, Tensor, "__init_subclass__")
