"""A stand-in for a GPU, for the tests and the benchmarks. Import it, then use `standin.DEVICE`. Needs torch 2.10.

Its tensors have the PrivateUse1 key, and their storage is host memory under another label. Each op runs the CPU's
kernel. An error about bounds does not raise: it poisons the device, as a failed assert does, and every later wait for
the device raises. Backward runs in autograd's thread for the device.

It has no streams, and no sparse or strided nested tensors. Registration is permanent, so use a process of its own.
"""

from __future__ import annotations

import re
from collections import Counter
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key

CPU_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
HOST = torch.device("cpu")

# The CPU's errors that are asserts on a GPU.
ASSERTS = re.compile(
    r"out of (bounds|range|DATA)|between 0 and 1|p_in|probability tensor|multinomial dist|valid range"
    r"|offsets\[-1\]|max index|ones in mask|nonzero value|Poisson rate"
)
# Ops whose result the host must see.
WAITS = {
    "_local_scalar_dense",
    "nonzero",
    "equal",
    "masked_select",
    "_unique2",
    "unique_dim",
    "unique_consecutive",
    "nms",
}


class State:
    waits: ClassVar[Counter[str]] = Counter()
    poison: str | None = None
    capturing = False
    """While set, a wait is an error, as in the capture of a CUDA graph."""


class Module(_DummyBackendModule):  # type: ignore[misc]
    def get_amp_supported_dtype(self) -> list[torch.dtype]:
        return [torch.bfloat16, torch.float16]

    def get_rng_state(self, device: Any = None) -> Tensor:
        return torch.get_rng_state()

    def set_rng_state(self, state: Tensor, device: Any = None) -> None:
        torch.set_rng_state(state)

    def synchronize(self, device: Any = None) -> None:
        wait("synchronize")

    def is_current_stream_capturing(self) -> bool:
        return State.capturing


_setup_privateuseone_for_python_backend("standin", Module())
DEVICE = torch.device("standin", 0)


def reset() -> None:
    State.waits, State.poison, State.capturing = Counter(), None, False


def wait(why: str) -> None:
    State.waits[why] += 1
    if State.capturing:
        State.poison = "a wait during the capture of a graph"
    if State.poison:
        raise RuntimeError(f"standin error: device-side assert triggered ({State.poison})")


def on_host(value: Any) -> Any:
    """A tensor's memory as a CPU tensor. To write to it is to do as a custom kernel does."""
    if _is_ours(value):
        return _point(torch.empty(0, dtype=value.dtype, device=HOST), value.untyped_storage().owner, value)
    return HOST if isinstance(value, torch.device) and value.type == "standin" else value


def _is_ours(value: Any) -> bool:
    return isinstance(value, Tensor) and value.device.type == "standin"


def _point(tensor: Tensor, storage: Any, like: Tensor) -> Tensor:
    set_storage = aten.set_.source_Storage_storage_offset
    set_storage.redispatch(CPU_KEY, tensor, storage, like.storage_offset(), like.shape, like.stride())
    return tensor


def _relabel(host: Tensor, tensor: Tensor | None = None) -> Tensor:
    owner = host.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(owner.data_ptr(), DEVICE, owner.nbytes())
    storage.owner = owner

    if tensor is None:
        tensor = torch._C._acc.create_empty_tensor((0,), host.dtype)
    return _point(tensor, storage, host)


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.data_ptr()


def _fallback(op: Any, *args: Any, **kwargs: Any) -> Any:
    name = op._schema.name.split("::")[1]
    originals: dict[int, Tensor] = {}

    def down(value: Any) -> Any:
        host = on_host(value)
        if _is_ours(value):
            originals[id(host)] = value
        return host

    def up(host: Any) -> Any:
        if not isinstance(host, Tensor):
            return host
        original = originals.get(id(host))
        return original if original is not None and _layout(original) == _layout(host) else _relabel(host, original)

    host_args, host_kwargs = tree_map(down, (args, kwargs))
    is_masked = name in ("index", "_index_put_impl_") and any(_is_ours(i) and i.dtype == torch.bool for i in args[1])
    if name in WAITS or is_masked:
        wait(name)

    # A hook on BackendSelect has seen this op once, on the device, and must not see it again on the host.
    run = partial(op.redispatch, CPU_KEY) if _has_kernel(op.name(), "BackendSelect") else op
    try:
        return tree_map(up, run(*host_args, **host_kwargs))
    except (IndexError, RuntimeError) as error:
        if not ASSERTS.search(str(error)) or "Dimension" in str(error):
            raise
        State.poison = State.poison or f"{name}: {error}"

    if op._schema.is_mutable:
        return kwargs.get("out", args[0])
    return _zeros_for(op, host_args, host_kwargs)


def _zeros_for(op: Any, args: Any, kwargs: Any) -> Any:
    """The host goes on after an assert, with results of the right shape."""
    args, kwargs = tree_map(lambda value: value.to("meta") if isinstance(value, Tensor) else value, (args, kwargs))
    return tree_map(
        lambda meta: None if meta is None else _relabel(torch.zeros_like(meta, device=HOST)), op(*args, **kwargs)
    )


def _copy(source: Tensor, target: Tensor, non_blocking: bool = False) -> Tensor:
    if not _is_ours(target):
        wait("copy to host")
    on_host(target).copy_(on_host(source))
    return target


def _convolution_backward(gradient: Tensor, input: Tensor, weight: Tensor, *rest: Any) -> Any:
    return _fallback(aten.convolution_backward.default, gradient, input, weight, [len(weight)], *rest)


def _histc(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """CUDA counts integers, and the CPU does not."""
    return _fallback(aten.histc.default, input.float(), *args, **kwargs).to(input.dtype)


def _register(every_op: Any, library: Any) -> None:
    every_op.fallback(_fallback, "PrivateUse1")
    every_op.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")

    kernels: dict[str, Any] = {
        "_copy_from": _copy,
        "convolution_overrideable": partial(_fallback, aten.convolution.default),
        "convolution_backward_overrideable": _convolution_backward,
        "histc": _histc,
    }
    for view in ("as_strided", "view", "_reshape_alias", "unfold"):
        kernels[view] = partial(getattr(aten, view).default.redispatch, CPU_KEY)

    # An op with a CPU kernel of its own runs whole, and not as its generic decomposition.
    generic = ("CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd")
    for full_name in torch._C._dispatch_get_all_op_names():
        space, _, name = full_name.partition("::")
        if space == "aten" and _has_kernel(full_name, "CPU") and any(_has_kernel(full_name, key) for key in generic):
            packet, _, overload = name.partition(".")
            kernels.setdefault(name, partial(_fallback, getattr(getattr(aten, packet), overload or "default")))

    for name, kernel in kernels.items():
        library.impl(name, kernel, "PrivateUse1")


_libraries = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
_register(*_libraries)

# A Python backend has no pinned allocator. A copy makes DataLoader's pinning thread do what it does on a GPU.
Tensor.pin_memory = lambda self, device=None: self.clone()
