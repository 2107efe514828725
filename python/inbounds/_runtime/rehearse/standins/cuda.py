"""Answers for `torch.cuda`. The user's code hears of a GPU, and libraries take their own path for the CPU."""

from __future__ import annotations

import os
import sys
from abc import ABCMeta
from collections import defaultdict
from contextlib import ExitStack, nullcontext
from types import SimpleNamespace
from typing import Any

import torch
import torch.utils._device

from ... import stack
from ...patch import Function, patch
from .devices import CPU, is_gpu

# These refuse to train without a GPU, and ask nothing of one that cannot be answered here.
_HEARING_LIBRARIES = ("timm", "detectron2", "mmengine", "yolox")

_MEMORY = 80 << 30
_NAME = "rehearsal (no GPU)"
_PROPERTIES = SimpleNamespace(name=_NAME, total_memory=_MEMORY, major=8, minor=0, multi_processor_count=108, uuid="")

_ANSWERS: dict[str, Any] = {
    **dict.fromkeys(("init", "set_device", "synchronize", "empty_cache", "ipc_collect", "set_stream")),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached")),
    **dict.fromkeys(("reset_accumulated_memory_stats", "set_per_process_memory_fraction", "set_sync_debug_mode")),
    **dict.fromkeys(("set_rng_state", "set_rng_state_all")),
    **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"), 0),
    **dict.fromkeys(("memory_cached", "max_memory_cached", "utilization", "current_device", "initial_seed"), 0),
    "memory_summary": "",
    "memory_stats": defaultdict(int),
    "mem_get_info": (_MEMORY, _MEMORY),
    "get_device_name": _NAME,
    "get_device_capability": (8, 0),
    "get_device_properties": _PROPERTIES,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "get_rng_state_all": [],
}

_TENSOR_TYPES = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")


class Idle:
    """A stream, an event or a choice of device. Work on the CPU is always done already."""

    device = CPU
    cuda_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __enter__(self) -> Idle:
        return self

    def __exit__(self, *_: Any) -> None:
        pass

    def _nothing(self, *_: Any, **__: Any) -> None:
        pass

    synchronize = wait = wait_stream = wait_event = record = _nothing

    def record_event(self, *_: Any) -> Idle:
        return self

    def query(self) -> bool:
        return True

    def elapsed_time(self, _: Any) -> float:
        return 1.0


class _TensorType(type):
    """Such as `torch.cuda.LongTensor`. It cannot be the CPU's own type, since mmengine takes a union of both apart."""

    on_cpu: Any

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.on_cpu(*args, **kwargs).cuda()

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, cls.on_cpu)


def _tensor_type(name: str) -> type:
    on_cpu = getattr(torch, name)
    return _TensorType(name, (), {"__module__": "torch.cuda", "on_cpu": on_cpu, "dtype": on_cpu.dtype, "is_cuda": True})


def install(undo: ExitStack) -> None:
    cuda = torch.cuda
    patch(undo, cuda, "is_available", lambda run: lambda: _caller_hears())
    patch(undo, cuda, "device_count", lambda run: lambda: _count() if _caller_hears() else 0)

    for name, answer in _ANSWERS.items():
        patch(undo, cuda, name, _answering(answer))
    for name in ("current_stream", "default_stream"):
        patch(undo, cuda, name, _answering(Idle()))
    for name in ("range_push", "range_pop", "mark"):
        patch(undo, cuda.nvtx, name, _answering(None))
    patch(undo, torch.Tensor, "record_stream", _answering(None))
    patch(undo, cuda, "stream", _answering(nullcontext()))
    patch(undo, cuda, "get_rng_state", lambda run: lambda *args, **kwargs: torch.get_rng_state())

    # In torch 2.4 and 2.5, the compiler cannot be imported unless these have its base classes.
    for base in (*cuda.Stream.__mro__, *cuda.Event.__mro__):
        if base.__module__ == "torch._streambase" and isinstance(base, ABCMeta):
            base.register(Idle)

    cuda.Stream = cuda.Event = cuda.device = cuda.device_of = Idle
    for name in _TENSOR_TYPES:
        setattr(cuda, name + "Tensor", _tensor_type(name + "Tensor"))

    _redirect_entry_points(undo)


def _answering(answer: Any) -> Function:
    return lambda run: lambda *args, **kwargs: answer


def _caller_hears() -> bool:
    caller = sys._getframe(2)
    package = caller.f_globals.get("__name__", "").partition(".")[0]
    return package in _HEARING_LIBRARIES or stack.is_users(caller.f_code.co_filename)


def _count() -> int:
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    return int(ranks) if ranks.isdigit() else 1


def _redirect_entry_points(undo: ExitStack) -> None:
    """These take a device, and no function mode sees them."""

    def loading(run: Function) -> Function:
        return lambda storage, location: storage if location.startswith("cuda") else run(storage, location)

    def defaulting(run: Function) -> Function:
        return lambda context, device: run(context, CPU if is_gpu(device) else device)

    def typing(run: Function) -> Function:
        return lambda kind: run(kind.replace(".cuda.", ".") if isinstance(kind, str) else getattr(kind, "on_cpu", kind))

    patch(undo, torch.serialization, "default_restore_location", loading)
    patch(undo, torch.utils._device.DeviceContext, "__init__", defaulting)
    patch(undo, torch, "set_default_tensor_type", typing)
    torch.Generator = _Generator


_REAL_GENERATOR = torch.Generator


class _AnyGenerator(type(_REAL_GENERATOR)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _REAL_GENERATOR)


class _Generator(_REAL_GENERATOR, metaclass=_AnyGenerator):  # type: ignore[misc,valid-type]
    def __new__(cls, device: Any = CPU) -> Any:
        return _REAL_GENERATOR(CPU if is_gpu(device) else device)
