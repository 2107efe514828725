"""Whether a call's dtypes and shapes are ones that PyTorch takes. In doubt they are, so that no fault is lost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .bounds import side
from .values import VERSION

_INTEGERS = (torch.int64, torch.int32)


def is_mask(index: Tensor) -> bool:
    return index.dtype in (torch.bool, torch.uint8)


def width(index: Tensor | None) -> int:
    """How many dimensions one part of a key stands for."""
    return int(index.dim()) if index is not None and is_mask(index) else 1


def _is_long(tensor: Tensor) -> bool:
    return bool(tensor.dtype == torch.int64)


def _agrees(tensor: Tensor, other: Any) -> bool:
    """Whether `other` has the same dtype, if it is a tensor. A wrapper sees both before autocast does."""
    return not isinstance(other, Tensor) or other.dtype == tensor.dtype or torch.is_autocast_enabled()


def _sides(tensor: Tensor) -> list[int]:
    return list(tensor.shape) or [1]


def _has_dim(tensor: Tensor, dim: int) -> bool:
    return -len(_sides(tensor)) <= dim < len(_sides(tensor))


def _other_sides(tensor: Tensor, dim: int) -> list[int]:
    sides = _sides(tensor)
    del sides[dim]
    return sides


def _broadcast(*shapes: Sequence[int]) -> list[int] | None:
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for dim, length in enumerate(shape, len(result) - len(shape)):
            if 1 not in (length, result[dim]) and length != result[dim]:
                return None
            if length != 1:
                result[dim] = length
    return result


def index(self: Tensor, indices: Sequence[Tensor | None], values: Any = None, *_: Any, **__: Any) -> bool:
    if sum(map(width, indices)) > self.dim():
        return False

    shapes, kept = [], list(self.shape)
    dim = 0
    for item in indices:
        if item is not None:
            covered = slice(dim, dim + width(item))
            is_valid = item.shape == self.shape[covered] if is_mask(item) else item.dtype in _INTEGERS
            if not is_valid:
                return False
            shapes.append([int(item.count_nonzero())] if is_mask(item) else item.shape)
            kept[covered] = [1] * width(item)
        dim += width(item)

    selected = _broadcast(*shapes)
    if selected is None:
        return False
    if not isinstance(values, Tensor) or values.numel() <= 1:
        return True
    return _agrees(self, values) and torch.Size(selected + kept).numel() % values.numel() == 0


def gather(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> bool:
    if index.dtype not in (_INTEGERS if VERSION >= (2, 8) else (torch.int64,)):
        return False
    if not _has_dim(self, dim) or len(_sides(index)) != len(_sides(self)):
        return False
    return all(ours <= theirs for ours, theirs in zip(_other_sides(index, dim), _other_sides(self, dim)))


def scatter(self: Tensor, dim: int, index: Tensor, src: Any = None, *_: Any, **__: Any) -> bool:
    if not gather(self, dim, index) or not _agrees(self, src):
        return False
    if not isinstance(src, Tensor):
        return True

    wanted, given = _sides(index), _sides(src)
    return len(wanted) == len(given) and all(ours <= theirs for ours, theirs in zip(wanted, given))


def by_slices(self: Tensor, dim: int, index: Tensor, source: Any = None, *_: Any, **__: Any) -> bool:
    if index.dtype not in _INTEGERS or index.dim() > 1 or not _has_dim(self, dim) or not _agrees(self, source):
        return False
    if not isinstance(source, Tensor):
        return True

    if not _has_dim(source, dim) or side(source, dim) != index.numel():
        return False
    return _other_sides(source, dim) == _other_sides(self, dim)


def index_fill(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> bool:
    return _is_long(index) and by_slices(self, dim, index)


def take(self: Tensor, index: Tensor, source: Any = None, *_: Any, **__: Any) -> bool:
    if isinstance(source, Tensor) and source.numel() != index.numel():
        return False
    return _is_long(index) and _agrees(self, source)


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None, **_: Any) -> bool:
    if dim is None:
        return _is_long(indices)
    if not _is_long(indices) or input.dim() != indices.dim() or not _has_dim(input, dim):
        return False
    return _broadcast(_other_sides(input, dim), _other_sides(indices, dim)) is not None


def max_unpool(self: Tensor, indices: Tensor, *_: Any, **__: Any) -> bool:
    return _is_long(indices) and indices.shape == self.shape


def embedding(weight: Tensor, indices: Tensor, *_: Any, **__: Any) -> bool:
    return weight.dim() == 2 and indices.dtype in _INTEGERS


def embedding_bag(weight: Tensor, indices: Tensor, offsets: Tensor, *_: Any, **__: Any) -> bool:
    return embedding(weight, indices) and offsets.dim() == 1 and offsets.dtype in _INTEGERS


def nll_loss(self: Tensor, target: Tensor, weight: Any = None, *_: Any, **__: Any) -> bool:
    if not self.is_floating_point() or not self.dim() or target.dtype not in (torch.int64, torch.uint8):
        return False

    classes_at = min(1, self.dim() - 1)
    if isinstance(weight, Tensor) and (weight.numel() != self.shape[classes_at] or not _agrees(self, weight)):
        return False
    return bool(target.numel() == 1 if self.dim() == 1 else list(target.shape) == _other_sides(self, classes_at))


def multi_margin_loss(self: Tensor, target: Tensor, *_: Any, **__: Any) -> bool:
    rows = len(self) if self.dim() == 2 else 1
    return _is_long(target) and self.dim() <= 2 and target.dim() <= 1 and target.numel() == rows


def multilabel_margin_loss(self: Tensor, target: Tensor, *_: Any, **__: Any) -> bool:
    return _is_long(target) and self.dim() <= 2 and _sides(target) == _sides(self)


def ctc_loss(log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, *_: Any, **__: Any) -> bool:
    if not log_probs.is_floating_point() or targets.dtype not in _INTEGERS or targets.dim() not in (1, 2):
        return False
    return log_probs.dim() != 3 or len(input_lengths) == len(target_lengths) == log_probs.shape[1]


def binary_cross_entropy(self: Tensor, target: Tensor, *_: Any, **__: Any) -> bool:
    return self.is_floating_point() and _agrees(self, target) and self.numel() == target.numel()


def binary_cross_entropy_with_logits(self: Tensor, target: Tensor, *_: Any, **__: Any) -> bool:
    return target.is_floating_point() and _broadcast(self.shape, target.shape) is not None


def one_hot(tensor: Tensor, num_classes: int = -1) -> bool:
    return _is_long(tensor)


def multinomial(self: Tensor, num_samples: int, replacement: bool = False, *_: Any, **__: Any) -> bool:
    if not self.is_floating_point() or self.dim() not in (1, 2):
        return False
    return num_samples > 0 and (replacement or num_samples <= self.shape[-1])


def masked_scatter(self: Tensor, mask: Tensor, source: Tensor, *_: Any, **__: Any) -> bool:
    return is_mask(mask) and _agrees(self, source) and _broadcast(self.shape, mask.shape) is not None


def repeat_interleave(repeats: Tensor, *_: Any, **__: Any) -> bool:
    return repeats.dim() == 1 and repeats.dtype in _INTEGERS


def grouped_mm(self: Tensor, mat2: Tensor, offs: Tensor | None) -> bool:
    if offs is None or offs.dim() != 1 or offs.dtype != torch.int32:
        return False
    if self.dim() == mat2.dim() == 2:
        return True
    return {self.dim(), mat2.dim()} == {2, 3} and self.shape[-1] == mat2.shape[-2]


def segment_reduce(data: Tensor, *_: Any, lengths: Any = None, offsets: Any = None, **__: Any) -> bool:
    parts = lengths if offsets is None else offsets
    return parts is not None and parts.dtype in _INTEGERS and 1 <= parts.dim() <= data.dim()
