"""Fused losses, whose kernels check nothing, and tensor parallelism, which hides a bad index from the kernel."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from .bounds import Violation, lenient, out_of_range
from .losses import bad_target
from .registry import library

_LIGER = [
    "liger_kernel.ops",
    "liger_kernel.ops.cutile.ops",
    "liger_kernel.ops.cutedsl.ops",
    "liger_kernel.ops.backends._ascend.ops",
]


@library(
    [package + ".cross_entropy" for package in _LIGER],
    "LigerCrossEntropyFunction.forward",
    "cross_entropy_forward",
    reported_as="liger::cross_entropy",
)
def liger_cross_entropy(*, _input: Tensor, target: Tensor, ignore_index: int = -100, **_: Any) -> Violation | None:
    return bad_target(target, _input.shape[-1], ignored=ignore_index)


@library(
    [package + ".fused_linear_cross_entropy" for package in _LIGER],
    "LigerFusedLinearCrossEntropyFunction.forward",
    "fused_linear_cross_entropy_forward",
    reported_as="liger::fused_linear_cross_entropy",
)
def liger_linear_cross_entropy(
    *, weight: Tensor, target: Tensor, ignore_index: int = -100, **_: Any
) -> Violation | None:
    return bad_target(target, len(weight), ignored=ignore_index) if weight.dim() == 2 else None


@library(["cut_cross_entropy.cce"], "cce_linear_cross_entropy", reported_as="cut_cross_entropy::linear_cross_entropy")
def cut_cross_entropy(
    *, c: Tensor, targets: Tensor, ignore_index: int = -100, shift: int = 0, **others: Any
) -> Violation | None:
    # The classifier is then one rank's share of the classes.
    if others.get("vocab_parallel_options") is not None:
        return None
    return bad_target(targets[..., int(shift) :], len(c), ignored=ignore_index)


@library(
    ["torch.distributed.tensor.placement_types", "torch.distributed.tensor._ops._embedding_ops"],
    "_MaskPartial._partition_value",
    "MaskPartial._partition_value",
    reported_as="dtensor::sharded_lookup",
)
def sharded_lookup(*, self: Any, tensor: Tensor, **_: Any) -> Violation | None:
    """Of an embedding split by rows, and of `loss_parallel`. An index that no rank owns gives zeros."""
    size = self.offset_shape[self.offset_dim]
    return lenient(out_of_range(tensor, size, "index", "a dimension of size {} that is split between ranks"))
