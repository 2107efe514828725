"""A write through `tensor.data` does not count in the tensor's version, so nothing is remembered of such a tensor."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from ..ops import known
from ..swallowed import swallow
from .uncompiled import never_compiled


def watch(undo: ExitStack) -> bool:
    """Whether the rules may now remember what they read."""
    known.begin_era()
    if "data" in vars(Tensor) or not _remembering_works():
        known.end_era()
        return False
    undo.callback(known.end_era)

    Tensor.data = _Data(Tensor.data)
    undo.callback(delattr, Tensor, "data")
    return True


def _remembering_works() -> bool:
    """It rests on private API, and if that failed later, every check on a device would."""
    try:
        probe = torch.empty(1, dtype=torch.long, device="meta")
        known.remember(probe, None, [])
        known.recall(probe, None)
    except Exception as error:
        swallow(error, "try the memory of checks")
        return False
    return True


class _Data:
    def __init__(self, original: Any) -> None:
        self._original = original

    @never_compiled
    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        # `__torch_function__` knows the attribute by what the class gives for it.
        if tensor is None:
            return self._original

        _distrust(tensor)
        return self._original.__get__(tensor, owner)

    @never_compiled
    def __set__(self, tensor: Tensor, value: Tensor) -> None:
        self._original.__set__(tensor, value)
        _distrust(tensor)


def _distrust(tensor: Tensor) -> None:
    try:
        known.distrust(tensor)
    except Exception as error:
        swallow(error, "follow a write")
