"""What each risky op requires of its arguments, by PyTorch's own rules.

A rule takes the op's arguments in ATen's order. One that meets a call it does not understand may raise: the op then
goes ahead unchecked, and PyTorch reports the bad call itself.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

import torch
from torch import Tensor

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2] if part.isdigit())
MASK_TYPES = (torch.bool, torch.uint8)


class Violation(NamedTuple):
    message: str
    tensor: Tensor
    position: int
    """Of the first offending element, in the flattened tensor."""
    value: float | None
    bound: int | None
    table: Tensor | None = None
    lenient: bool = False
    """Whether the GPU lets it through without an assert."""


def _extremes(tensor: Tensor) -> list[Any]:
    pair = tensor.aminmax() if VERSION >= (1, 11) else (tensor.min(), tensor.max())
    # One copy to the host is one wait for the GPU.
    extremes: list[Any] = (
        [pair[0].item(), pair[1].item()] if tensor.device.type == "cpu" else torch.stack(pair).tolist()
    )
    return extremes


def _first(tensor: Tensor, wrong: Tensor) -> tuple[int, Any] | None:
    positions = wrong.reshape(-1).nonzero()
    if not len(positions):
        return None
    position = int(positions[0])
    return position, tensor.reshape(-1)[position].item()


def _indices(
    index: Tensor,
    size: int,
    noun: str,
    holder: str,
    low: int = 0,
    ignored: int | None = None,
    table: Tensor | None = None,
) -> Violation | None:
    if index.numel() == 0 or index.is_floating_point():
        return None
    checked = index if ignored is None else index.long().masked_fill(index.long() == ignored, 0)
    least, most = _extremes(checked)
    found = None if low <= least and most < size else _first(index, (checked < low) | (checked >= size))
    if found is None or found[1] == ignored:
        return None
    message = f"{noun} {found[1]} does not fit {holder.format(size)}"
    return Violation(message, index, found[0], found[1], size, table)


def _interval(tensor: Tensor, noun: str, most: int | None = 1) -> Violation | None:
    if tensor.numel() == 0:
        return None
    least, highest = _extremes(tensor)
    if least >= 0 and (most is None or highest <= most):
        return None
    found = _first(tensor, ~(tensor >= 0) if most is None else ~((tensor >= 0) & (tensor <= most)))
    allowed = "0 or more" if most is None else f"between 0 and {most}"
    return found and Violation(f"{noun} {found[1]} is not {allowed}", tensor, found[0], found[1], most)


def _lenient(violation: Violation | None, lenient: bool = True) -> Violation | None:
    return violation and violation._replace(lenient=lenient)


def _side(tensor: Tensor, dim: int) -> int:
    return int(tensor.shape[dim]) if tensor.dim() else 1


def _targets(target: Tensor, classes: int, ignored: int | None = None, low: int = 0) -> Violation | None:
    return _indices(target, classes, "class", "a loss over {} classes", low, ignored)


def nll_loss(
    self: Tensor, target: Tensor, weight: Any = None, reduction: int = 1, ignore_index: int = -100, *_: Any, **__: Any
) -> Violation | None:
    violation = _targets(target, _side(self, min(1, self.dim() - 1)), ignore_index)
    return _lenient(violation, self.dim() > 2 and reduction == 0 and VERSION < (2, 1))


def multi_margin_loss(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _lenient(_targets(target, _side(self, -1)), VERSION < (2, 0))


def multilabel_margin_loss(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _lenient(_targets(target, _side(self, -1), low=-1))


def ctc_loss(
    log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, *_: Any, **__: Any
) -> Violation | None:
    if targets.dim() == 2:
        lengths = torch.as_tensor(target_lengths, device=targets.device).reshape(-1, 1)
        targets = targets.masked_fill(torch.arange(targets.shape[1], device=targets.device) >= lengths, 0)
    return _lenient(_targets(targets, _side(log_probs, -1)))


def one_hot(tensor: Tensor, num_classes: int = -1) -> Violation | None:
    if num_classes == -1:
        return _interval(tensor, "class", None)
    return _indices(tensor, num_classes, "class", "a one-hot encoding of {} classes")


def index(self: Tensor, indices: Sequence[Tensor | None], *_: Any, **__: Any) -> Violation | None:
    numbered, dim = [], 0
    for item in indices:
        is_mask = item is not None and item.dtype in MASK_TYPES
        if item is not None and not is_mask:
            numbered.append((item, dim))
        dim += item.dim() if item is not None and is_mask else 1
    for item, dim in numbered:
        size = _side(self, dim)
        violation = _indices(item, size, "index", f"dimension {dim} of size {{}}", -size, table=self)
        if violation is not None:
            return None if _selects_nothing(self, indices) else violation
    return None


def _selects_nothing(self: Tensor, indices: Sequence[Tensor | None]) -> bool:
    """PyTorch checks no index when the result is empty."""
    kept, dim = list(self.shape), 0
    for item in indices:
        width = item.dim() if item is not None and item.dtype in MASK_TYPES else 1
        if item is not None:
            if item.numel() == 0 or (item.dtype in MASK_TYPES and not item.any()):
                return True
            kept[dim : dim + width] = [1] * width
        dim += width
    return 0 in kept


def _along(self: Tensor, dim: int, index: Tensor, wraps: bool = False) -> Violation | None:
    size = _side(self, dim)
    return _indices(index, size, "index", f"dimension {dim} of size {{}}", -size if wraps else 0, table=self)


def gather(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _along(self, dim, index)


def index_select(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _along(self, dim, index) if self.numel() or _side(self, dim) == 0 else None


def index_fill(self: Tensor, dim: int, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _along(self, dim, index, wraps=True) if self.numel() else None


def take(self: Tensor, index: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _indices(index, self.numel(), "index", "a tensor of {} elements", -self.numel(), table=self)


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None, **_: Any) -> Violation | None:
    if dim is None:
        return _indices(indices, input.numel(), "index", "a tensor of {} elements", table=input)
    wraps = _take_along_dim_wraps()
    return _lenient(_along(input, dim, indices, wraps), wraps)


@functools.lru_cache(maxsize=None)
def _take_along_dim_wraps() -> bool:
    """Newer versions wrap any index, in code that every device shares."""
    try:
        torch.ones(1, device="cpu").take_along_dim(torch.ones(1, dtype=torch.long, device="cpu"), dim=0)
    except (IndexError, RuntimeError):
        return False
    return True


def embedding(weight: Tensor, indices: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _indices(indices, _side(weight, 0), "id", "an embedding table with {} rows", table=weight)


def embedding_bag(weight: Tensor, indices: Tensor, offsets: Tensor, *_: Any, **__: Any) -> Violation | None:
    violation = embedding(weight, indices)
    if violation is not None:
        return _lenient(violation, VERSION < (2, 1))
    found = _first(offsets[1:], offsets[1:] < offsets[:-1])
    return found and Violation(
        f"offset {found[1]} is less than the one before it", offsets, found[0] + 1, found[1], None
    )


def max_unpool(self: Tensor, indices: Tensor, output_size: Sequence[int], *_: Any, **__: Any) -> Violation | None:
    return _indices(indices, torch.Size(output_size).numel(), "index", "an output of {} elements")


def binary_cross_entropy(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _interval(self, "probability") or _lenient(_interval(target, "target"), VERSION < (2, 1))


def binary_cross_entropy_with_logits(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _lenient(_interval(target, "target"))


def bernoulli(self: Tensor, p: Any = None, *_: Any, **__: Any) -> Violation | None:
    probabilities = self if p is None else p
    return _interval(probabilities, "probability") if isinstance(probabilities, Tensor) else None


def bernoulli_(self: Tensor, p: Any = 0.5, *_: Any, **__: Any) -> Violation | None:
    return bernoulli(self, p)


def poisson(self: Tensor, *_: Any, **__: Any) -> Violation | None:
    return _interval(self, "rate", None)


def multinomial(self: Tensor, *_: Any, **__: Any) -> Violation | None:
    if self.numel() == 0:
        return None
    wrong, empty = ~(torch.isfinite(self) & (self >= 0)), (self.sum(-1, keepdim=True) == 0).expand_as(self)
    if not (wrong | empty).any():
        return None
    found = _first(self, wrong)
    if found is not None:
        return Violation(f"probability {found[1]} is not a finite number of 0 or more", self, found[0], found[1], None)
    found = _first(self, empty)
    return found and Violation("a row of probabilities sums to 0", self, found[0], 0, None)


def masked_scatter(self: Tensor, mask: Tensor, source: Tensor, *_: Any, **__: Any) -> Violation | None:
    needed = int(torch.broadcast_tensors(self, mask)[1].sum())
    message = f"the mask selects {needed} elements, and the source has {source.numel()}"
    return Violation(message, mask, -1, needed, source.numel()) if needed > source.numel() else None


def repeat_interleave(repeats: Tensor, *_: Any, output_size: int | None = None, **__: Any) -> Violation | None:
    violation = _interval(repeats, "repeat count", None)
    if violation is not None or output_size is None or int(repeats.sum()) == output_size:
        return violation
    total = int(repeats.sum())
    return Violation(
        f"the repeats add up to {total}, and output_size is {output_size}", repeats, -1, total, output_size
    )


def assert_async(self: Tensor, assert_msg: str = "") -> Violation | None:
    return None if self.item() else Violation(assert_msg or "an asserted tensor is zero", self, -1, 0, None)


def sparse_coo_tensor(indices: Any, values: Any, size: Sequence[int] = (), **_: Any) -> Violation | None:
    rows = zip(torch.as_tensor(indices), size)
    found = (_indices(row, side, "index", "a sparse dimension of size {}") for row, side in rows)
    return _lenient(next(filter(None, found), None))


Rule = Callable[..., Any]

# By ATen name. Every overload of each, and of its in-place form, is checked.
RULES: dict[str, Rule] = {
    "nll_loss_forward": nll_loss,
    "nll_loss2d_forward": nll_loss,
    "multi_margin_loss": multi_margin_loss,
    "multilabel_margin_loss_forward": multilabel_margin_loss,
    "_ctc_loss": ctc_loss,
    "_cudnn_ctc_loss": ctc_loss,
    "index": index,
    "_index_put_impl": index,
    "index_fill": index_fill,
    "take": take,
    "put": take,
    "embedding": embedding,
    "embedding_renorm": embedding,
    "_embedding_bag": embedding_bag,
    "_embedding_bag_forward_only": embedding_bag,
    "index_select": index_select,
    "index_add": index_select,
    "index_reduce": index_select,
    "index_copy": index_select,
    "gather": gather,
    "scatter": gather,
    "scatter_add": gather,
    "scatter_reduce": gather,
    "max_unpool2d": max_unpool,
    "max_unpool3d": max_unpool,
    "binary_cross_entropy": binary_cross_entropy,
    "binary_cross_entropy_with_logits": binary_cross_entropy_with_logits,
    "multinomial": multinomial,
    "bernoulli_": bernoulli_,
    "bernoulli": bernoulli,
    "poisson": poisson,
    "masked_scatter": masked_scatter,
    "repeat_interleave": repeat_interleave,
    "_assert_async": assert_async,
}
