"""Calls a model once more to watch its modules, and leaves its state and every random stream as they were."""

from __future__ import annotations

import copy
import random
import sys
import threading
from contextlib import ExitStack
from typing import Any, Callable

import torch
from torch import Tensor
from torch.nn import Module

from ..swallowed import swallow

Look = Callable[[str, Module, Any], bool]


class Stop(BaseException):
    """Ends the second call early. It is no `Exception`, so that the model's own handlers let it pass."""


class _Thread(threading.local):
    is_replaying = False


thread = _Thread()


def forward(model: Module, args: Any, kwargs: Any, autocast: dict[str, torch.dtype], look: Look) -> bool:
    """`look` sees each module's output, and ends the call by returning true. Says whether the call got that far."""
    if _has_other_ranks():
        return False

    outcome = []
    device = torch.cuda.current_device() if torch.cuda.is_initialized() else None

    def run() -> None:
        thread.is_replaying = True
        try:
            with ExitStack() as undo:
                if device is not None:
                    undo.enter_context(torch.cuda.device(device))
                for kind, dtype in autocast.items():
                    undo.enter_context(torch.autocast(kind, dtype=dtype))
                undo.enter_context(torch.no_grad())

                _keep_random_streams(undo, device)
                _keep_state(undo, model)
                _watch(undo, model, look)
                model(*_copied(args), **_copied(kwargs))
        except Stop:
            pass
        except Exception as error:
            # The model may need what was not kept. The onset then stays unknown.
            swallow(error, "call a model again")
            return
        outcome.append(True)

    # This thread is inside the faulty op, where PyTorch has turned off autocast and more.
    helper = threading.Thread(target=run, daemon=True)
    helper.start()
    helper.join()
    return bool(outcome)


def _has_other_ranks() -> bool:
    """Any module may hold a collective, as a loss that averages its box count does, and no other rank would join."""
    distributed = torch.distributed
    return bool(distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1)


def _keep_random_streams(undo: ExitStack, device: int | None) -> None:
    devices = [] if device is None else range(torch.cuda.device_count())
    undo.enter_context(torch.random.fork_rng(devices=[index for index in devices if torch.cuda.memory_reserved(index)]))
    undo.callback(random.setstate, random.getstate())

    numpy = sys.modules.get("numpy")
    if numpy is not None:
        undo.callback(numpy.random.set_state, numpy.random.get_state())


def _keep_state(undo: ExitStack, model: Module) -> None:
    """Each module works on copies of its attributes. Only its parameters are its own, and no gradient is taken."""
    for module in model.modules():
        state = vars(module)
        undo.callback(_restore, state, dict(state))

        for name, value in list(state.items()):
            if name not in ("_parameters", "_modules"):
                state[name] = _copied(value)
            if isinstance(value, torch.Generator):
                undo.callback(value.set_state, value.get_state())

        # The user's hooks would log or count this call.
        state["_forward_hooks"] = type(state["_forward_hooks"])()


def _restore(state: dict[str, Any], saved: dict[str, Any]) -> None:
    state.update(saved)
    for name in state.keys() - saved.keys():
        del state[name]


def _copied(value: Any) -> Any:
    if isinstance(value, Tensor) and not isinstance(value, torch.nn.Parameter):
        return value.detach().clone()
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if isinstance(value, dict):
        twin = copy.copy(value)
        for key, item in value.items():
            twin[key] = _copied(item)
        return twin
    return copy.copy(value) if isinstance(value, set) else value


def _watch(undo: ExitStack, model: Module, look: Look) -> None:
    def hook_for(name: str) -> Callable[[Module, Any, Any], None]:
        def hook(module: Module, inputs: Any, output: Any) -> None:
            if look(name, module, output):
                raise Stop

        return hook

    for name, module in model.named_modules():
        if not isinstance(module, torch.jit.ScriptModule):
            undo.callback(module.register_forward_hook(hook_for(name)).remove)
