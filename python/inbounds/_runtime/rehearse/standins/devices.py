"""Sends to the CPU whatever is meant for a GPU, and notes that it was."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..maths.hollow import solid
from ..tags import Level, put, tag_of, unobserved

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal

CPU = torch.device("cpu")

_AUTOCAST_TYPES = {torch.float16, torch.bfloat16, torch.float32}


def is_gpu(device: Any) -> bool:
    if isinstance(device, torch.device):
        return bool(device.type == "cuda")
    return type(device) is int or (isinstance(device, str) and device.startswith("cuda"))


def _is_device(value: Any) -> bool:
    """A library that found no GPU moves its tensors to `torch.device("cpu")`, where it would have used one."""
    return is_gpu(value) or (isinstance(value, torch.device) and value.type == "cpu")


def _on_device(result: Any) -> Any:
    if isinstance(result, Tensor):
        tag = tag_of(result)
        if not tag.on_device:
            put(result, tag._replace(on_device=True))
    return result


class OnTheCpu(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, rehearsal: Rehearsal) -> None:
        super().__init__()
        self._rehearsal = rehearsal
        self._special = {
            Tensor.to: _to,
            torch._C._nn._parse_to: _parse_to,
            Tensor.cuda: _cuda,
            Tensor.cpu: _cpu,
            Tensor.type: _type,
            Tensor.pin_memory: lambda func, tensor, *args, **kwargs: tensor,
            Tensor.get_device: lambda func, tensor: 0 if tag_of(tensor).on_device else -1,
            Tensor.is_contiguous: lambda func, tensor, **kwargs: tag_of(tensor).hollow or func(tensor, **kwargs),
            Tensor.tolist: self._read,
            Tensor.numpy: self._read,
            Tensor.__array__: self._read,
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        special = self._special.get(func)
        if special is not None:
            return special(func, *args, **(kwargs or {}))
        if not kwargs:
            return _as_if_autocast(func, args, {})

        if kwargs.get("pin_memory"):
            kwargs = {**kwargs, "pin_memory": False}
        device = kwargs.get("device")
        if device is None or not _is_device(device):
            return _as_if_autocast(func, args, kwargs)
        return _on_device(func(*args, **{**kwargs, "device": CPU}))

    def _read(self, func: Any, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        with unobserved():
            self._rehearsal.lessons.python_reads(tensor)
            if tag_of(tensor).hollow:
                tensor = solid(tensor.detach())
        return func(tensor, *args, **kwargs)


def _to(func: Any, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    if args and not isinstance(args[0], (Tensor, torch.dtype)) and _is_device(args[0]):
        return _on_device(func(tensor, CPU, *args[1:], **kwargs))
    if _is_device(kwargs.get("device")):
        return _on_device(func(tensor, *args, **{**kwargs, "device": CPU}))
    return func(tensor, *args, **kwargs)


def _parse_to(func: Any, *args: Any, **kwargs: Any) -> Any:
    """A bare number is a GPU's, and cannot be parsed without one."""
    if args and is_gpu(args[0]):
        args = (CPU, *args[1:])
    if is_gpu(kwargs.get("device")):
        kwargs["device"] = CPU
    return func(*args, **kwargs)


def _cuda(func: Any, tensor: Tensor, *_: Any, **__: Any) -> Any:
    return _on_device(tensor)


def _cpu(func: Any, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    """A script may catch an error of indices that it has brought back."""
    tag = tag_of(tensor)
    if not tag.on_device or tensor.is_floating_point() or tag.level is Level.SIMULATED:
        return func(tensor, *args, **kwargs)

    copy = tensor.clone()
    put(copy, tag._replace(on_device=False))
    return copy


def _type(func: Any, tensor: Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if isinstance(dtype, str) and ".cuda." in dtype:
        return _on_device(func(tensor, dtype.replace(".cuda.", ".")))
    if getattr(dtype, "is_cuda", False):
        return _on_device(tensor.to(dtype.dtype))
    return func(tensor) if dtype is None else func(tensor, dtype, *args, **kwargs)


def _as_if_autocast(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Autocast is off, so types that it would have matched may differ."""
    try:
        return func(*args, **kwargs)
    except RuntimeError:
        tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
        types = {tensor.dtype for tensor in tensors} & _AUTOCAST_TYPES
        if len(types) < 2 or getattr(func, "__name__", "").endswith("_"):
            raise

    def widened(value: Any) -> Any:
        return value.float() if isinstance(value, Tensor) and value.dtype in types else value

    return func(*map(widened, args), **{name: widened(value) for name, value in kwargs.items()})
