"""`x[key]` as Python spells it, for versions of torch whose dispatcher cannot be hooked."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .bounds import Violation
from .forms import is_mask
from .indexing import index
from .registry import Op

_PLAIN = (int, slice, type(None), type(Ellipsis))


def subscript(self: Tensor, key: Any, *_: Any) -> Violation | None:
    """Applies the key's integers and slices first, as PyTorch does, and checks the index tensors against the rest."""
    parts = [_normalised(part) for part in _parts(key)]
    if not any(isinstance(part, Tensor) for part in parts) or any(map(_is_scalar, parts)):
        return None

    plain: list[Any] = []
    indices: list[Tensor | None] = []
    for part in parts:
        if isinstance(part, Tensor):
            plain += [slice(None)] * _width(part)
            indices.append(part)
            continue

        plain.append(part)
        if part is Ellipsis:
            indices += [None] * (self.dim() - sum(map(_width, parts)))
        elif not isinstance(part, int):
            indices.append(None)

    return index(self.detach()[tuple(plain)], indices)


def _parts(key: Any) -> tuple[Any, ...]:
    # A list of sequences is read as a tuple.
    is_nested = isinstance(key, list) and any(not isinstance(part, int) for part in key)
    return tuple(key) if is_nested or isinstance(key, tuple) else (key,)


def _normalised(part: Any) -> Any:
    if isinstance(part, _PLAIN):
        return part
    if isinstance(part, Tensor) and not part.dim() and not is_mask(part):
        return int(part)
    return torch.as_tensor(part)


def _is_scalar(part: Any) -> bool:
    """A lone truth value adds a dimension, which is not followed here."""
    return isinstance(part, bool) or (isinstance(part, Tensor) and not part.dim())


def _width(part: Any) -> int:
    """How many of the tensor's dimensions a part uses up."""
    if part is None or part is Ellipsis:
        return 0
    return int(part.dim()) if isinstance(part, Tensor) and is_mask(part) else 1


GET_ITEM = Op("aten::index", subscript)
SET_ITEM = Op("aten::index_put_", subscript)
