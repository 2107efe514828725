"""Runs a distributed job over gloo, with no gradients to exchange, and keeps its ranks in step."""

from __future__ import annotations

from contextlib import ExitStack, nullcontext
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

from ...patch import Function, patch
from ..tags import unobserved

# If only some ranks train, the others never answer.
PATIENCE = timedelta(minutes=2)


class Ranks:
    def __init__(self) -> None:
        self.rank: int | None = None
        self.world_size: int | None = None
        self._group: Any = None
        """The rehearsal's own, so that its collectives cannot be taken for the script's."""

    @property
    def are_several(self) -> bool:
        return (self.world_size or 1) > 1

    def agree(self, wish: bool) -> bool:
        """Whether every rank wishes it. A step may hold a collective, so all must take it or none."""
        if not self.are_several or not dist.is_initialized():
            return wish
        if self._group is None:
            return False

        with unobserved():
            votes = torch.tensor([int(wish)], device="cpu")
            try:
                dist.all_reduce(votes, dist.ReduceOp.MIN, group=self._group)
            except RuntimeError:
                self._group = None
                return False
            return bool(votes)

    def install(self, undo: ExitStack) -> None:
        if not dist.is_available():
            return

        for owner in (dist, dist.distributed_c10d):
            patch(undo, owner, "init_process_group", self._initialising)
            patch(undo, owner, "new_group", _grouping)
            patch(undo, owner, "barrier", _without_devices)
        _unwrap_parallel_modules(undo)

    def _initialising(self, run: Function) -> Function:
        def init_process_group(backend: Any = None, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("device_id", None)
            kwargs.pop("pg_options", None)
            run("gloo", *args, **kwargs)

            self.rank, self.world_size = dist.get_rank(), dist.get_world_size()
            if self.are_several:
                self._group = dist.new_group(timeout=PATIENCE)

        return init_process_group


def _grouping(run: Function) -> Function:
    def new_group(ranks: Any = None, timeout: Any = None, *_: Any, **kwargs: Any) -> Any:
        return run(ranks, timeout, "gloo", use_local_synchronization=kwargs.get("use_local_synchronization", False))

    return new_group


def _without_devices(run: Function) -> Function:
    return lambda *args, device_ids=None, **kwargs: run(*args, **kwargs)


def _unwrap_parallel_modules(undo: ExitStack) -> None:
    def hold(wrapper: Any, module: nn.Module, device_ids: Any = None, *_: Any, **kwargs: Any) -> None:
        nn.Module.__init__(wrapper)
        wrapper.module, wrapper.device_ids, wrapper.dim = module, device_ids, 0
        wrapper.process_group = kwargs.get("process_group") or dist.group.WORLD
        wrapper.require_backward_grad_sync = wrapper.require_forward_param_sync = True
        wrapper.broadcast_buffers = wrapper.find_unused_parameters = wrapper.static_graph = False
        wrapper._use_replicated_tensor_module = False

    replacements: dict[str, Function] = {
        "__init__": hold,
        "forward": lambda wrapper, *args, **kwargs: wrapper.module(*args, **kwargs),
        "no_sync": lambda wrapper: nullcontext(),
        "join": lambda wrapper, *args, **kwargs: nullcontext(),
        "register_comm_hook": lambda *args, **kwargs: None,
        "_set_static_graph": lambda wrapper: None,
        "__getstate__": lambda wrapper: {**vars(wrapper), "process_group": None},
        "__setstate__": nn.Module.__setstate__,
    }
    for name, replacement in replacements.items():
        setattr(nn.parallel.DistributedDataParallel, name, replacement)

    patch(undo, nn.SyncBatchNorm, "forward", lambda run: nn.modules.batchnorm._BatchNorm.forward)
