"""Finds where a NaN or an infinity began: in a weight, in the input, or in a module's output."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from .. import callers, stack
from ..facts import Evidence, Onset
from ..samples import cells
from ..samples.fields import leaves
from . import calls, replay


def note(evidence: Evidence) -> None:
    recent = [(call.model(), call) for call in calls.thread.latest.values()]
    known = [(_unwrapped(model), call) for model, call in recent if model is not None]

    at_hand = [value for _, value in stack.variables(only_users=True) if isinstance(value, Module)]
    for model in [model for model, _ in known] or at_hand:
        evidence.onset = _in_weights(model)
        if evidence.onset is not None:
            return

    are_all_sound = bool(known)
    for model, call in known:
        onset = _in_call(model, call)
        are_all_sound &= onset is not None
        if onset is not None and onset.origin != "nowhere":
            evidence.onset = onset
            return

    if are_all_sound:
        evidence.onset = Onset("nowhere")


def _unwrapped(model: Module) -> Module:
    """Calling a parallel wrapper would wait for the other ranks."""
    while isinstance(model, (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)):
        model = model.module
    return model


def _is_spoilt(value: Any, *, masks_allowed: bool = False) -> bool:
    """Masks are made of minus infinity on purpose."""
    if not cells.is_dense(value) or not value.is_floating_point() or not value.numel():
        return False

    value = value.detach()
    least, most = float(value.min()), float(value.max())
    return math.isnan(most) or most == math.inf or (least == -math.inf and not masks_allowed)


def _first_spoilt(values: Any, *, masks_allowed: bool = False) -> tuple[str, Tensor] | None:
    for path, leaf in leaves(values):
        if _is_spoilt(leaf, masks_allowed=masks_allowed):
            return path, leaf
    return None


def _dtype(tensor: Tensor) -> str:
    return str(tensor.dtype).replace("torch.", "")


def _in_weights(model: Module) -> Onset | None:
    for name, tensor in model.named_parameters():
        if _is_spoilt(tensor):
            return Onset("weight", name, _dtype(tensor))
    return None


def _inputs(call: calls.Call) -> tuple[Any, Any] | None:
    try:
        return call.inputs()
    except calls.Gone:
        pass

    # `generate` gives the model one token and a cache. The whole sequence gives the same result without one.
    known = dict(reversed(list(stack.variables())))
    if "input_ids" not in call.kwargs or not isinstance(known.get("input_ids"), Tensor):
        return None
    settings = known.get("model_kwargs")
    mask = settings.get("attention_mask") if isinstance(settings, dict) else None
    if mask is not None:
        mask = mask[:, : known["input_ids"].shape[1]]
    return (), {"input_ids": known["input_ids"], "attention_mask": mask, "use_cache": False}


def _in_call(model: Module, call: calls.Call) -> Onset | None:
    """`None` if the call cannot be looked at again."""
    inputs = _inputs(call)
    if inputs is None:
        return None

    spoilt = _first_spoilt(inputs, masks_allowed=True)
    if spoilt is not None:
        # The path starts with whether it is an argument or a keyword.
        return Onset("input", spoilt[0].split("/", 2)[-1], _dtype(spoilt[1]))

    found: list[Onset] = []
    name_of_model = callers.variable_for(model) or type(model).__name__

    def look(name: str, module: Module, output: Any) -> bool:
        spoilt = _first_spoilt(output, masks_allowed=not module._parameters)
        if spoilt is not None:
            found.append(Onset("module", name or name_of_model, _dtype(spoilt[1]), type(module).__name__))
        return spoilt is not None

    ended = replay.forward(model, *inputs, call.autocast, look)
    if found:
        return found[0]
    return Onset("nowhere") if ended else None
