"""Notes the lines that build each head and table, since no stack leads back to them later."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from torch import nn

from .. import stack
from ..patch import Function, patch
from ..swallowed import swallow

MOST_FRAMES = 12

# Each layer's size: its attribute, which is also its keyword, and its position among the arguments.
SIZES = {
    nn.Linear: ("out_features", 1),
    nn.Conv1d: ("out_channels", 1),
    nn.Conv2d: ("out_channels", 1),
    nn.Conv3d: ("out_channels", 1),
    nn.ConvTranspose2d: ("out_channels", 1),
    nn.Embedding: ("num_embeddings", 0),
    nn.EmbeddingBag: ("num_embeddings", 0),
}


@dataclass(frozen=True)
class Call:
    path: str
    line: int


@dataclass(frozen=True)
class Built:
    keyword: str
    position: int
    size: int
    calls: list[Call]
    """Innermost first."""


layers: WeakKeyDictionary[nn.Module, Built] = WeakKeyDictionary()


def watch(undo: ExitStack) -> None:
    for kind, (keyword, position) in SIZES.items():
        patch(undo, kind, "__init__", _noting(keyword, position))


def _noting(keyword: str, position: int) -> Function:
    def wrap(run: Function) -> Function:
        def build(layer: nn.Module, *args: Any, **kwargs: Any) -> None:
            run(layer, *args, **kwargs)
            try:
                # A class that defines equality alone cannot be a key.
                if type(layer).__hash__ is not None:
                    layers[layer] = Built(keyword, position, vars(layer).get(keyword, 0), _calls())
            except Exception as error:
                swallow(error, "note where a layer is built")

        return build

    return wrap


def _calls() -> list[Call]:
    """The nearest callers, and the user's own however far out they are."""
    calls: list[Call] = []
    for frame in stack.outwards(sys._getframe()):
        path = frame.f_code.co_filename
        if not path.startswith(stack.MACHINERY) and (len(calls) < MOST_FRAMES or stack.is_users(path)):
            calls.append(Call(path, frame.f_lineno))
    return calls
