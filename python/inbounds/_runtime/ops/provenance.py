"""Indices that need no reading, because of where they come from."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor

from . import known
from .values import extremes

# Autograd's formulas for these ops index with what the forward op took or gave, against the same bound.
_SAME_INDICES_AS_FORWARD = re.compile(
    r"(Gather|GroupedMm|Index(Add|Copy|Fill|Put|PutImpl|Select)?|Max|Min|NllLoss(2D)?|Put|Scatter(Add|Reduce)?"
    r"|Sort|Take|Topk)Backward\d"
)

_current_node = getattr(torch._C, "_current_autograd_node", lambda: None)


def repeats_forward(args: tuple[Any, ...]) -> bool:
    """For an op that autograd itself calls. Autograd refuses a saved tensor whose version has moved."""
    node = _current_node()
    if node is None or not _SAME_INDICES_AS_FORWARD.fullmatch(node.name()):
        return False

    for argument in args:
        for item in argument if isinstance(argument, list) else (argument,):
            if isinstance(item, Tensor) and not item.is_floating_point() and not known.is_trusted(item):
                return False
    return True


def note_sorted(order: Tensor, dim: int) -> None:
    """`order` is what `sort` gave: along `dim`, every position once."""
    if not order.is_cpu and known.is_trusted(order) and order.dim() and order.numel():
        known.remember(order, extremes, [0, order.shape[dim] - 1])
