"""Puts a check in front of each risky op, and takes it away again.

From torch 2.4 the checks are kernels on the dispatcher's `BackendSelect` key, which is active in every thread, sits
below autograd and costs other ops nothing. Older versions lack that API, so their Python entry points are wrapped.
"""

from __future__ import annotations

import functools
from contextlib import ExitStack, suppress
from typing import Any, Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from . import preconditions, subscripts
from .preconditions import RULES, Rule

# Called with the op's name, its rule, a function that runs the op, and the arguments.
Intercept = Callable[..., Any]
_ABSENT = object()


def patch(undo: ExitStack, owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
    """Replace an attribute, if this version of torch has it, until `undo` closes."""
    original = getattr(owner, name, None)
    if original is None:
        return
    own = vars(owner).get(name, _ABSENT)
    setattr(owner, name, functools.wraps(original)(wrap(original)))
    undo.callback(lambda: delattr(owner, name) if own is _ABSENT else setattr(owner, name, own))


def install(intercept: Intercept, undo: ExitStack) -> str:
    """Hook every op, and name the mechanism."""
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)

    def wrap(owner: Any, name: str, rule: Rule, op: str = "") -> None:
        label = "aten::" + (op or name)

        def checked(run: Any) -> Any:
            def call(*args: Any, **kwargs: Any) -> Any:
                # A check would become part of the graph.
                return run(*args, **kwargs) if is_compiling() else intercept(label, by_position, run, args, kwargs)

            return call

        def by_position(*args: Any, **kwargs: Any) -> Any:
            first = [kwargs.pop("input")] if "input" in kwargs else []
            return rule(*first, *args, **kwargs)

        patch(undo, owner, name, checked)
        if owner is not Tensor and hasattr(owner, name):
            # Pickle finds a function by these two names.
            getattr(owner, name).__module__, getattr(owner, name).__qualname__ = owner.__name__, name
            # TorchScript knows built-in functions by identity, and cannot compile a wrapper.
            with suppress(AttributeError):
                torch.jit._builtins._register_builtin(getattr(owner, name), "aten::" + name)

    mechanism = "dispatcher" if _install_kernels(intercept, undo) else "wrappers"
    # These are composite or built in Python, so they never reach the dispatcher key under their own names.
    wrap(F, "one_hot", preconditions.one_hot)
    wrap(torch, "sparse_coo_tensor", preconditions.sparse_coo_tensor)
    for owner in (torch, Tensor):
        wrap(owner, "take_along_dim", preconditions.take_along_dim)
    if mechanism == "wrappers":
        _install_wrappers(wrap, undo)
    return mechanism


def _install_kernels(intercept: Intercept, undo: ExitStack) -> bool:
    if not hasattr(torch._ops, "OpOverload") or not hasattr(torch._ops.OpOverload, "redispatch"):
        return False
    key, library, calls = torch._C.DispatchKey.BackendSelect, torch.library.Library("aten", "IMPL"), []
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key

    def kernel(op: Any, rule: Rule) -> Callable[..., Any]:
        label = op._schema.name
        return lambda keys, *args, **kwargs: intercept(
            label, rule, functools.partial(op.redispatch, keys.remove(key)), args, kwargs
        )

    in_place = {name + "_": rule for name, rule in RULES.items()}
    for name, rule in {**in_place, **RULES}.items():
        packet = getattr(torch.ops.aten, name, None)
        for overload in packet.overloads() if packet is not None else ():
            op = getattr(packet, overload)
            # Some overloads exist only in TorchScript.
            with suppress(RuntimeError):
                if not has_kernel(op.name(), "CompositeImplicitAutograd") and not has_kernel(
                    op.name(), "BackendSelect"
                ):
                    library.impl(op, kernel(op, rule), "BackendSelect", with_keyset=True)
                    calls.append(name)
    try:
        works = (
            "gather" in calls
            and torch.arange(2, device="cpu").gather(0, torch.ones(1, dtype=torch.long, device="cpu")).item() == 1
        )
    except Exception:
        works = False
    if works:
        undo.callback(library._destroy)
    else:
        library._destroy()
    return works


def _repeats(self: Tensor, repeats: Any = None, *_: Any, **__: Any) -> preconditions.Violation | None:
    counts = self if repeats is None else repeats
    return preconditions.repeat_interleave(counts) if isinstance(counts, Tensor) else None


def _install_wrappers(wrap: Callable[..., None], undo: ExitStack) -> None:
    if subscripts.can_be_wrapped():
        wrap(Tensor, "__getitem__", subscripts.rule, "index")
        wrap(Tensor, "__setitem__", subscripts.rule, "index_put_")
        subscripts.stay_no_sequence(undo)
    rules = {
        **{name: rule for name, rule in RULES.items() if name != "index" and not name.startswith("_")},
        "index_put": preconditions.index,
        "repeat_interleave": _repeats,
        "embedding_bag": preconditions.embedding_bag,
        "ctc_loss": preconditions.ctc_loss,
        "_assert_async": preconditions.assert_async,
        "multilabel_margin_loss": preconditions.multilabel_margin_loss,
    }
    for name, rule in {**{name + "_": rule for name, rule in rules.items()}, **rules}.items():
        for owner in (torch, Tensor, torch._C._nn):
            wrap(owner, name, rule)
    for name in ("cross_entropy_loss", "nll_loss_nd", "nll_loss", "nll_loss2d"):
        wrap(torch._C._nn, name, preconditions.nll_loss, "nll_loss_forward")
