"""How many more times the host waits for the device in a training step under the guard, on the stand-in device."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from dataclasses import dataclass

import standin
import torch
from architectures import ARCHITECTURES
from torch import Tensor

import inbounds


@dataclass
class Step:
    waits: int
    loss: Tensor
    gradients: dict[str, Tensor]


def second_step(name: str, *, guarded: bool) -> Step:
    """In the first, the guard has still to read the model's constant tables."""
    torch.manual_seed(0)
    build, _ = ARCHITECTURES[name]
    model, loss_of_batch = build(standin.DEVICE)

    with inbounds.guard() if guarded else nullcontext():
        for _ in range(2):
            standin.reset()
            loss = loss_of_batch()
            loss.backward()

    waits = sum(standin.State.waits.values())
    gradients = {key: weight.grad.cpu() for key, weight in model.named_parameters() if weight.grad is not None}
    return Step(waits, loss.detach().cpu(), gradients)


def main() -> int:
    is_over_budget = False
    for name, (_, budget) in ARCHITECTURES.items():
        plain = second_step(name, guarded=False).waits
        added = second_step(name, guarded=True).waits - plain
        print(f"guard, {name}: {added} waits added to the step's own {plain}; the budget is {budget}", flush=True)
        is_over_budget |= added > budget

    return int(is_over_budget)


if __name__ == "__main__":
    sys.exit(main())
