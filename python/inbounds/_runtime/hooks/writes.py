"""A write through `tensor.data` does not count in the tensor's version, so nothing is remembered of such a tensor."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from ..ops import known
from ..swallowed import swallow


def watch(undo: ExitStack) -> bool:
    """Whether the rules may now remember what they read."""
    needed = ("_storage_Use_Count", "_has_storage", "_current_autograd_node")
    if not all(hasattr(torch._C, name) for name in needed) or "data" in vars(Tensor):
        return False

    Tensor.data = _Data(Tensor.data)
    undo.callback(delattr, Tensor, "data")

    known.begin_era()
    undo.callback(known.end_era)
    return True


class _Data:
    def __init__(self, original: Any) -> None:
        self._original = original

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        # `__torch_function__` knows the attribute by what the class gives for it.
        if tensor is None:
            return self._original

        _distrust(tensor)
        return self._original.__get__(tensor, owner)

    def __set__(self, tensor: Tensor, value: Tensor) -> None:
        self._original.__set__(tensor, value)
        _distrust(tensor)


def _distrust(tensor: Tensor) -> None:
    try:
        known.distrust(tensor)
    except Exception as error:
        swallow(error, "follow a write")
