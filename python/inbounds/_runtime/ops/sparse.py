"""Building a sparse tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .bounds import Violation, first, lenient, out_of_order, out_of_range
from .registry import aten, composite
from .values import ask, extremes

SPARSE_DIMENSION = "a sparse dimension of size {}"


@composite("sparse_coo_tensor", torch)
def sparse_coo_tensor(indices: Any, values: Any, size: Sequence[int] | None = None, **_: Any) -> Violation | None:
    rows = indices if isinstance(indices, Tensor) else torch.as_tensor(indices, device="cpu")
    if not size or rows.dim() != 2 or not rows.numel() or rows.is_floating_point():
        return None

    spans = ask(*((row, extremes) for row in rows))
    for row, length, span in zip(rows, size, spans):
        violation = out_of_range(row, length, "index", SPARSE_DIMENSION, span=span)
        if violation is not None:
            return lenient(violation)

    return None


@aten("_validate_compressed_sparse_indices", raises_on_cpu=True)
def compressed_indices(
    is_crow: bool, compressed: Tensor, plain: Tensor, compressed_size: int, size: int, stored: int
) -> Violation | None:
    """With `check_invariants`, each invariant of CSR and its kin is an assert on a device."""
    violation = out_of_range(plain, size, "index", SPARSE_DIMENSION) or out_of_order(compressed, stored, "{} values")
    if violation is not None or not compressed.numel():
        return violation

    for name, ends, expected in (("first", compressed[..., 0], 0), ("last", compressed[..., -1], stored)):
        bad = first(ends, ends != expected)
        if bad is not None:
            return Violation(f"the {name} offset is {bad.value}, and must be {expected}", ends, None, bad.value, None)

    starts_a_run = plain.new_zeros((*plain.shape[:-1], stored + 1), dtype=torch.bool)
    starts_a_run.scatter_(-1, compressed.long(), True)
    bad = first(plain, (plain <= plain.roll(1, -1)) & ~starts_a_run[..., :-1])
    if bad is None:
        return None

    message = f"index {bad.value} is not above the one before it in its {'row' if is_crow else 'column'}"
    return Violation(message, plain, bad.position, bad.value, None)
