"""Finds the head or table that has the bound as its size, and the setting behind that size."""

from __future__ import annotations

from collections import deque
from typing import Any

from torch import Tensor, nn

from .. import callers, stack
from ..facts import Evidence, Setting
from ..ops import Violation
from . import building, configs, sizes
from .building import Built, Call

MOST_GRAPH_NODES = 200


def note(evidence: Evidence, violation: Violation, args: tuple[Any, ...]) -> None:
    bound = violation.bound or 0
    frames = [Call(frame.f_code.co_filename, frame.f_lineno) for frame in stack.frames()]

    if violation.table is not None:
        evidence.setting = _of_table(violation.table, evidence, frames)
    elif args and args[0] is violation.tensor:
        # `one_hot` is told its size where it is called.
        evidence.setting = _of_one_hot(bound, frames)
    elif args and isinstance(args[0], Tensor):
        head = _head(args[0], bound)
        evidence.setting = None if head is None else sizes.follow(head)

    if evidence.setting is not None:
        evidence.setting = configs.with_source(evidence.setting, bound)


def _of_one_hot(bound: int, frames: list[Call]) -> Setting | None:
    """Where a library calls it, the user's line only starts the training, unless it passes the size."""
    setting = sizes.follow(Built("num_classes", 1, bound, frames))
    if setting is None or (setting.keyword is None and not stack.is_users(frames[0].path)):
        return None
    return setting


def _of_table(table: Tensor, evidence: Evidence, frames: list[Call]) -> Setting | None:
    running = callers.running_modules()
    if running and running[0]._parameters.get("weight") is table:
        built = building.layers.get(running[0])
        return sizes.follow(built) if built is not None else _attribute_line(running)

    if frames and stack.is_users(frames[0].path):
        return sizes.assignment(frames[0], evidence.table_names)
    return None


def _attribute_line(running: list[nn.Module]) -> Setting | None:
    """For a layer that was built before the guard began, or copied: the line of its parent that names it."""
    layer = running[0]
    for parent in running:
        for name, child in parent._modules.items():
            code = getattr(type(parent).__init__, "__code__", None)
            if child is layer and code is not None and stack.is_users(code.co_filename):
                return sizes.assignment_in_function(Call(code.co_filename, code.co_firstlineno), f"self.{name}")
    return None


def _head(logits: Tensor, bound: int) -> Built | None:
    """The layer of that width nearest to the loss. Without a graph, the only line that builds one."""
    wide = {layer: built for layer, built in list(building.layers.items()) if built.size == bound}
    wide = {layer: built for layer, built in wide.items() if built.position}

    by_parameter = {id(tensor): built for layer, built in wide.items() for tensor in layer._parameters.values()}
    pending = deque([logits.grad_fn])
    for _ in range(MOST_GRAPH_NODES):
        node = pending.popleft() if pending else None
        variable = getattr(node, "variable", None)
        if variable is not None and id(variable) in by_parameter:
            return by_parameter[id(variable)]
        pending.extend(earlier for earlier, _ in getattr(node, "next_functions", ()) if earlier is not None)

    lines = {tuple(built.calls) for built in wide.values()}
    return next(iter(wide.values())) if len(lines) == 1 else None
