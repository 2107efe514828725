"""Losses, and the encoding of their targets."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import forms
from .bounds import Violation, lenient, out_of_interval, out_of_range, side
from .registry import aten, composite, legacy, only_if
from .values import VERSION, ask, extremes


def bad_target(target: Tensor, classes: int, *, ignored: int | None = None, low: int = 0) -> Violation | None:
    return out_of_range(target, classes, "class", "a loss over {} classes", low=low, ignored=ignored)


@aten("nll_loss_forward", "nll_loss2d_forward", raises_on_cpu=True)
@legacy("cross_entropy_loss", "nll_loss_nd", "nll_loss", "nll_loss2d", reported_as="nll_loss_forward")
@only_if(forms.nll_loss)
def nll_loss(
    self: Tensor, target: Tensor, weight: Any = None, reduction: int = 1, ignore_index: int = -100, *_: Any, **__: Any
) -> Violation | None:
    return bad_target(target, side(self, min(1, self.dim() - 1)), ignored=ignore_index)


@aten("nll_loss_backward", "nll_loss2d_backward")
def nll_loss_backward(grad_output: Tensor, *forward: Any, **__: Any) -> Violation | None:
    """The targets may have been changed through `.data` since the forward pass."""
    return nll_loss(*forward)


@aten("multi_margin_loss")
@only_if(forms.multi_margin_loss)
def multi_margin_loss(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    return bad_target(target, side(self, -1))


@aten("multilabel_margin_loss_forward")
@legacy("multilabel_margin_loss")
@only_if(forms.multilabel_margin_loss)
def multilabel_margin_loss(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    """CUDA has no assert here, and writes out of bounds."""
    # -1 ends a row's list of classes. CUDA ends it at any negative number, and reads no further.
    if target.is_cuda and target.dim():
        target = target.masked_fill((target < 0).cumsum(-1) > 0, -1)
    return bad_target(target, side(self, -1), low=-1)


@aten("_ctc_loss", "_cudnn_ctc_loss", "miopen_ctc_loss")
@legacy("ctc_loss")
@only_if(forms.ctc_loss)
def ctc_loss(
    log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, *_: Any, **__: Any
) -> Violation | None:
    """No kernel asserts. The CPU's gives a wrong loss, and a GPU's may touch memory that is not its own."""
    # The padding after each row's length is never read.
    if targets.dim() == 2:
        lengths = torch.as_tensor(target_lengths, device=targets.device).reshape(-1, 1)
        is_padding = torch.arange(targets.shape[1], device=targets.device) >= lengths
        targets = targets.masked_fill(is_padding, 0)

    return lenient(bad_target(targets, side(log_probs, -1)), when=log_probs.device.type == "cpu")


@aten("binary_cross_entropy", raises_on_cpu=True)
@only_if(forms.binary_cross_entropy)
def binary_cross_entropy(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    if not self.numel():
        return None

    span, target_span = ask((self, extremes), (target, extremes))
    violation = out_of_interval(self, "probability", most=1, span=span)
    if violation is not None:
        return violation

    return lenient(out_of_interval(target, "target", most=1, span=target_span), when=VERSION < (2, 1))


@aten("binary_cross_entropy_with_logits")
@only_if(forms.binary_cross_entropy_with_logits)
def binary_cross_entropy_with_logits(self: Tensor, target: Tensor, *_: Any, **__: Any) -> Violation | None:
    return lenient(out_of_interval(target, "target", most=1))


@composite("one_hot", F)
@only_if(forms.one_hot)
def one_hot(tensor: Tensor, num_classes: int = -1) -> Violation | None:
    if num_classes == -1:
        return out_of_interval(tensor, "class")
    return out_of_range(tensor, num_classes, "class", "a one-hot encoding of {} classes")
