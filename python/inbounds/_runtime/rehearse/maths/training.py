"""Backward passes and optimizer steps index nothing new, so they only leave behind what a script may look at."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ...patch import Function, patch
from ..tags import unobserved
from .hollow import hollow, stand_in

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal


def install(rehearsal: Rehearsal, undo: ExitStack) -> None:
    def skipping_backward(run: Function) -> Function:
        def backward(tensors: Any, *args: Any, **kwargs: Any) -> None:
            roots = _listed(tensors)
            if not all(isinstance(root, Tensor) and root.requires_grad for root in roots):
                return run(tensors, *args, **kwargs)  # type: ignore[no-any-return]

            with unobserved():
                for leaf in _leaves(roots):
                    if leaf.grad is None and leaf.layout == torch.strided:
                        leaf.grad = hollow(leaf.shape, leaf.dtype).detach()
            rehearsal.went_backward()

        return backward

    def skipping_step(step: Function) -> Function:
        rehearsal.has_optimizer = True

        @functools.wraps(step)
        def call_closure(optimizer: Any, closure: Any = None, *_: Any, **__: Any) -> Any:
            with torch.enable_grad():
                return closure() if callable(closure) else None

        return call_closure

    patch(undo, torch.autograd, "backward", skipping_backward)
    patch(undo, torch.autograd, "grad", _skipping_grad)
    torch.optim.Optimizer.profile_hook_step = staticmethod(skipping_step)

    for owner in (torch.nn.utils, torch.nn.utils.clip_grad):
        patch(undo, owner, "clip_grad_norm_", lambda run: _any_norm)
        patch(undo, owner, "clip_grad_value_", lambda run: lambda *args, **kwargs: None)

    # In inference mode, composite ops would reach the dispatch mode whole, with no rule to match them.
    patch(undo, torch.inference_mode, "__enter__", lambda run: _enter_no_grad)
    patch(undo, torch.inference_mode, "__exit__", lambda run: _exit_no_grad)


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _leaves(roots: list[Tensor]) -> Iterator[Tensor]:
    yield from (root for root in roots if root.grad_fn is None)

    pending = [root.grad_fn for root in roots if root.grad_fn is not None]
    visited = set(pending)
    while pending:
        node = pending.pop()
        if hasattr(node, "variable"):
            yield node.variable

        for earlier, _ in node.next_functions:
            if earlier is not None and earlier not in visited:
                visited.add(earlier)
                pending.append(earlier)


def _skipping_grad(run: Function) -> Function:
    def grad(outputs: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(inputs, dict) or kwargs.get("is_grads_batched") or torch._C._are_functorch_transforms_active():
            return run(outputs, inputs, *args, **kwargs)

        creates_graph = bool(kwargs.get("create_graph", args[2] if len(args) > 2 else False))
        with unobserved():
            return tuple(
                stand_in(each.shape, each.dtype).detach().requires_grad_(creates_graph) for each in _listed(inputs)
            )

    return grad


def _any_norm(*_: Any, **__: Any) -> Tensor:
    with unobserved():
        return stand_in((), torch.float32)


def _enter_no_grad(mode: Any) -> None:
    mode.had_grad = torch.is_grad_enabled()
    torch._C._set_grad_enabled(not mode.mode)


def _exit_no_grad(mode: Any, *_: Any) -> None:
    torch._C._set_grad_enabled(mode.had_grad)
