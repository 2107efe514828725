"""Before torch 2.4 the dispatcher cannot be hooked, so every op's Python entry points are wrapped."""

from __future__ import annotations

from contextlib import ExitStack

import torch
from torch import Tensor

from .. import ops
from . import slots
from .wrappers import Intercept, wrap


def install(intercept: Intercept, undo: ExitStack) -> None:
    if slots.can_be_cleared():
        wrap(Tensor, "__getitem__", ops.GET_ITEM, intercept, undo)
        wrap(Tensor, "__setitem__", ops.SET_ITEM, intercept, undo)
        slots.stay_no_sequence(undo)

    # Most ops have the same name in Python. `index` is spelled `x[key]`, and private ones are not called from there.
    public = {name: op for name, op in ops.ATEN.items() if name != "index" and not name.startswith("_")}

    for name, op in ops.with_in_place_forms({**public, **ops.LEGACY}).items():
        for owner in (torch, Tensor, torch._C._nn):
            wrap(owner, name, op, intercept, undo)
