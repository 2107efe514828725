"""Which argument of an op is an index, and what it must stay under, whether or not it does."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...ops.bounds import side
from ...ops.forms import is_mask, width

_ALONG_A_DIMENSION = ("gather", "scatter", "scatter_add", "scatter_reduce", "index_select", "index_add", "index_copy")


@dataclass(frozen=True)
class Use:
    index: Tensor
    bound: int
    low: int = 0
    ignored: int | None = None
    is_probability: bool = False
    """If so, the bound itself is allowed."""

    def wrong(self) -> Tensor:
        if self.is_probability:
            return ~((self.index >= self.low) & (self.index <= self.bound))

        wide = self.index.long()
        outside = (wide < self.low) | (wide >= self.bound)
        return outside if self.ignored is None else outside & (wide != self.ignored)


def uses(op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Use] | None:
    """None for an op whose condition is not a range for each element."""
    name = op.partition("::")[2].rstrip("_")

    if name in ("embedding", "_embedding_bag", "_embedding_bag_forward_only"):
        return [Use(args[1], side(args[0], 0))]
    if name in ("nll_loss_forward", "nll_loss2d_forward"):
        return [Use(args[1], side(args[0], min(1, args[0].dim() - 1)), ignored=args[4])]
    if name in _ALONG_A_DIMENSION:
        return [Use(args[2], side(args[0], args[1]))]
    if name in ("index", "_index_put_impl"):
        return _subscripts(args[0], args[1])

    if name == "binary_cross_entropy":
        return [Use(tensor, 1, is_probability=True) for tensor in args[:2]]
    if name == "one_hot" and args:
        classes = int(args[1] if len(args) > 1 else kwargs.get("num_classes", -1))
        return [Use(args[0], classes if classes >= 0 else torch.iinfo(torch.long).max)]
    return None


def _subscripts(table: Tensor, indices: list[Tensor | None]) -> list[Use]:
    found, dim = [], 0
    for index in indices:
        if index is not None and not is_mask(index) and dim < table.dim():
            found.append(Use(index, table.shape[dim], low=-table.shape[dim]))
        dim += width(index)
    return found
