"""Tells a value that fills a batch up from one that a sample holds."""

from __future__ import annotations

import torch

from .batches import Batch
from .fields import field_name


def is_padding(batch: Batch, path: str, value: float | None) -> bool:
    field = batch.fields[path]
    if field.dim() != 2 or field.is_floating_point() or value is None:
        return False

    filled = field == value
    return _is_masked_out(batch, filled) or _makes_up_lengths(batch, filled, value)


def _is_masked_out(batch: Batch, filled: torch.Tensor) -> bool:
    for path, mask in batch.fields.items():
        if field_name(path).endswith("attention_mask") and mask.shape == filled.shape and not mask[filled].any():
            return True
    return False


def _makes_up_lengths(batch: Batch, filled: torch.Tensor, value: float) -> bool:
    """No sample has the value, and in each row there is just enough of it to make up the sample's length."""
    origins = batch.notes.origins
    if len(origins) < 2 or any(value in origin.extremes for origin in origins):
        return False

    for dim in (1, 0):
        if filled.shape[1 - dim] != len(origins):
            continue
        # Collation may have sorted the samples.
        rest = sorted((~filled).sum(dim).tolist())
        if any(rest == sorted(origin.lengths.get(name, 0) for origin in origins) for name in origins[0].lengths):
            return True
    return False
