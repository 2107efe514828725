"""Losses, and the encoding of their targets."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .bounds import VERSION, Violation, lenient, out_of_interval, out_of_range, side
from .registry import aten, composite, legacy

REDUCTION_NONE = 0


def _targets(target: Tensor, classes: int, *, ignored: int | None = None, low: int = 0) -> Violation | None:
    return out_of_range(target, classes, "class", "a loss over {} classes", low=low, ignored=ignored)


@aten("nll_loss_forward", "nll_loss2d_forward")
@legacy("cross_entropy_loss", "nll_loss_nd", "nll_loss", "nll_loss2d", reported_as="nll_loss_forward")
def nll_loss(
    self: Tensor, target: Tensor, weight: Any = None, reduction: int = 1, ignore_index: int = -100, *_: Any, **__: Any
) -> Violation | None:
    classes = side(self, min(1, self.dim() - 1))
    violation = _targets(target, classes, ignored=ignore_index)

    is_loss_per_pixel = self.dim() > 2 and reduction == REDUCTION_NONE
    return lenient(violation, when=is_loss_per_pixel and VERSION < (2, 1))


@aten("multi_margin_loss")
def multi_margin_loss(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    return lenient(_targets(target, side(self, -1)), when=VERSION < (2, 0))


@aten("multilabel_margin_loss_forward")
@legacy("multilabel_margin_loss")
def multilabel_margin_loss(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    # -1 ends a row's list of classes.
    return lenient(_targets(target, side(self, -1), low=-1))


@aten("_ctc_loss", "_cudnn_ctc_loss")
@legacy("ctc_loss")
def ctc_loss(
    log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, *_: Any, **__: Any
) -> Violation | None:
    # The padding after each row's length is never read.
    if targets.dim() == 2:
        lengths = torch.as_tensor(target_lengths, device=targets.device).reshape(-1, 1)
        is_padding = torch.arange(targets.shape[1], device=targets.device) >= lengths
        targets = targets.masked_fill(is_padding, 0)

    return lenient(_targets(targets, side(log_probs, -1)))


@aten("binary_cross_entropy")
def binary_cross_entropy(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    violation = out_of_interval(self, "probability", most=1)
    if violation is not None:
        return violation

    return lenient(out_of_interval(target, "target", most=1), when=VERSION < (2, 1))


@aten("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    return lenient(out_of_interval(target, "target", most=1))


@composite("one_hot", F)
def one_hot(tensor: Tensor, num_classes: int = -1) -> Violation | None:
    if num_classes == -1:
        return out_of_interval(tensor, "class")
    return out_of_range(tensor, num_classes, "class", "a one-hot encoding of {} classes")
