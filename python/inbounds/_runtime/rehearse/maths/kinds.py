"""Sorts ATen's ops by what a rehearsal must do with them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from ... import ops

_HEAVY = {
    *("convolution", "_convolution", "convolution_backward", "conv_tbc", "deform_conv2d"),
    *("mm", "addmm", "bmm", "baddbmm", "addbmm", "mv", "addmv", "_addmm_activation", "_trilinear", "_grouped_mm"),
    *("_scaled_dot_product_flash_attention_for_cpu", "_native_multi_head_attention", "_transformer_encoder_layer_fwd"),
    *("mkldnn_rnn_layer", "_cdist_forward", "_euclidean_dist", "embedding"),
    *("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"),
}

# These copy elements, and compute nothing.
_COPYING = {
    *("_to_copy", "clone", "copy", "cat", "stack", "repeat", "flip", "roll", "constant_pad_nd", "lift_fresh_copy"),
    *("split_with_sizes_copy", "_pack_padded_sequence", "fill", "zero"),
}

# By position, the arguments that give an op its values. The others only choose among them.
_PICKING = {
    **dict.fromkeys(("index", "_unsafe_index", "index_select", "gather", "take", "masked_select", "embedding"), (0,)),
    **dict.fromkeys(("masked_fill", "masked_scatter", "index_put", "_index_put_impl", "put"), (0, 2)),
    **dict.fromkeys(("scatter", "index_copy", "index_fill"), (0, 3)),
    "where": (1, 2),
}

# These make NaN of a healthy model's values only if the values are noise.
_PARTIAL = {"sqrt", "rsqrt", "log", "log2", "log10", "log1p", "div", "pow", "reciprocal", "exp", "acos", "asin", "mean"}
_PARTIAL |= {"atanh", "logit", "std", "var", "xlogy", "_softmax", "_log_softmax", "nll_loss_forward", "_ctc_loss"}

_ALIASING = {"_unsafe_view", "_reshape_alias", "set", "resize", "resize_as", "record_stream", "is_pinned"}
_COLLECTIVE = {"c10d", "_c10d_functional"}

# `index_put` reaches a dispatch mode before it has become `_index_put_impl`.
_RULES = ops.with_in_place_forms({**ops.ATEN, "index_put": ops.ATEN["_index_put_impl"]})


@dataclass(frozen=True)
class Kind:
    name: str
    """Without its namespace, overload and mark of writing in place."""
    rule: ops.Op | None
    is_view: bool
    is_heavy: bool
    is_pointwise: bool
    is_copying: bool
    is_partial: bool
    is_collective: bool
    reads_no_values: bool
    sources: tuple[int, ...] | None
    written: tuple[tuple[int, str], ...]
    """The position and name of each argument that the op writes to."""


_known: dict[Any, Kind] = {}


def kind_of(func: Any) -> Kind:
    kind = _known.get(func)
    if kind is None:
        kind = _known[func] = _classify(func)
    return kind


def _classify(func: Any) -> Kind:
    namespace, _, spelt = func._schema.name.partition("::")
    name = spelt if spelt.endswith("__") else spelt.rstrip("_")

    arguments = enumerate(func._schema.arguments)
    written = tuple((at, each.name) for at, each in arguments if each.alias_info and each.alias_info.is_write)
    is_view = func.is_view or torch.Tag.inplace_view in func.tags or name in _ALIASING

    return Kind(
        name=name,
        rule=_RULES.get(spelt) if namespace == "aten" else None,
        is_view=is_view and name != "lift_fresh",
        is_heavy=name in _HEAVY,
        is_pointwise=torch.Tag.pointwise in func.tags or name in ("_to_copy", "floor_divide"),
        is_copying=name in _COPYING,
        is_partial=name in _PARTIAL,
        is_collective=namespace in _COLLECTIVE,
        reads_no_values=name.endswith("_like") or name.startswith("new_"),
        sources=_PICKING.get(name),
        written=written,
    )
