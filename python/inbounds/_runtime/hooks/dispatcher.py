"""From torch 2.4, the checks are kernels on the dispatcher's `BackendSelect` key.

That key is active in every thread, sits below autograd, and costs other ops nothing.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch

from .. import ops
from ..patch import Function
from ..swallowed import swallow
from . import writes
from .uncompiled import never_compiled
from .wrappers import Intercept

_graph_task = getattr(torch._C, "_current_graph_task_id", lambda: -1)


def install(intercept: Intercept, undo: ExitStack) -> bool:
    """Whether this version of torch could be hooked so."""
    if not hasattr(getattr(torch._ops, "OpOverload", None), "redispatch"):
        return False

    library = torch.library.Library("aten", "IMPL")
    hooked = set()
    for name, op in ops.with_in_place_forms(ops.ATEN).items():
        for overload in _free_overloads(name):
            try:
                library.impl(overload, _kernel(overload, op, intercept), "BackendSelect", with_keyset=True)
                hooked.add(name)
            except RuntimeError as error:
                swallow(error, "register a kernel")

    if "gather" not in hooked or not _gather_works():
        library._destroy()
        return False

    undo.callback(library._destroy)
    if writes.watch(undo) and torch.ops.aten.sort.stable in _free_overloads("sort"):
        library.impl(torch.ops.aten.sort.stable, _sort, "BackendSelect", with_keyset=True)
    return True


def _free_overloads(name: str) -> Iterator[Any]:
    """The overloads of an op that reach the key, and have no kernel on it yet."""
    packet = getattr(torch.ops.aten, name, None)
    if packet is None:
        return

    has_kernel_for = torch._C._dispatch_has_kernel_for_dispatch_key
    for overload_name in packet.overloads():
        overload = getattr(packet, overload_name)
        # Some overloads exist only in TorchScript.
        if not torch._C._dispatch_has_kernel(overload.name()):
            continue

        if not any(has_kernel_for(overload.name(), key) for key in ("CompositeImplicitAutograd", "BackendSelect")):
            yield overload


def _kernel(overload: Any, op: ops.Op, intercept: Intercept) -> Function:
    key, redispatch = torch._C.DispatchKey.BackendSelect, overload.redispatch

    @never_compiled
    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(redispatch, keys.remove(key))

        # With no Python frame above, the caller is autograd's thread for a device.
        if _graph_task() != -1 and sys._getframe().f_back is None and _repeats_forward(args):
            return run(*args, **kwargs)
        return intercept(op, run, args, kwargs)

    return kernel


def _repeats_forward(args: tuple[Any, ...]) -> bool:
    try:
        return ops.repeats_forward(args)
    except Exception as error:
        swallow(error, "follow the backward pass")
        return False


@never_compiled
def _sort(keys: Any, *args: Any, **kwargs: Any) -> Any:
    result = torch.ops.aten.sort.stable.redispatch(keys.remove(torch._C.DispatchKey.BackendSelect), *args, **kwargs)
    try:
        ops.note_sorted(result[1], kwargs.get("dim", -1))
    except Exception as error:
        swallow(error, "note a sort")
    return result


def _gather_works() -> bool:
    """The kernels rest on private API, so one is tried before the script depends on them."""
    try:
        index = torch.ones(1, dtype=torch.long, device="cpu")
        return bool(torch.arange(2, device="cpu").gather(0, index).item() == 1)
    except Exception as error:
        swallow(error, "try the kernels")
        return False
