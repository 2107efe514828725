"""Brings a few numbers about a tensor to the host. On a device that is a wait, so it is done as seldom as can be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Callable, Tuple

import torch
from torch import Tensor

from . import known

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2] if part.isdigit())

MOST_CONFIRMATIONS = 64

# It reduces a tensor to a few of one element each. Equal questions have equal answers.
Question = Callable[[Tensor], Tuple[Tensor, ...]]


def extremes(tensor: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.aminmax()) if VERSION >= (1, 11) else (tensor.min(), tensor.max())


@dataclass(frozen=True)
class ExtremesWithout:
    ignored: int

    def __call__(self, tensor: Tensor) -> tuple[Tensor, ...]:
        wide = tensor.long()
        is_ignored = wide == self.ignored

        most = wide.masked_fill(is_ignored, 0).max()
        return torch.where(is_ignored, most, wide).min(), most


def ends_and_least_step(offsets: Tensor) -> tuple[Tensor, ...]:
    """Of offsets that run along the last dimension."""
    if offsets.shape[-1] < 2:
        return offsets.min(), offsets.max(), offsets.new_zeros(())

    steps = offsets[..., 1:] - offsets[..., :-1]
    return offsets[..., 0].min(), offsets[..., -1].max(), steps.min()


def ask(*asked: tuple[Tensor, Question]) -> list[list[Any]]:
    """The answer to each question, for one wait at most. The tensors are all integers or all floats, and not empty."""
    answers = [_without_waiting(tensor, question) for tensor, question in asked]
    unread = [pair for pair, answer in zip(asked, answers) if answer is None]

    read = iter(_read(unread) if unread else ())
    return [next(read) if answer is None else answer for answer in answers]


@dataclass(frozen=True)
class _Confirmation:
    """A remembered answer, worked out again on the device. It comes to the host with the next read."""

    notes: known.Notes
    expected: list[Any]
    actual: tuple[Tensor, ...]


_unconfirmed: dict[torch.device, list[_Confirmation]] = {}


def _without_waiting(tensor: Tensor, question: Question) -> list[Any] | None:
    if tensor.device.type == "cpu":
        return [part.item() for part in question(tensor)]

    answer = known.recall(tensor, question)
    if answer is None:
        return None

    answer.uses += 1
    is_power_of_two = not answer.uses & (answer.uses - 1)
    if is_power_of_two:
        waiting = _unconfirmed.setdefault(tensor.device, [])
        if len(waiting) < MOST_CONFIRMATIONS:
            waiting.append(_Confirmation(known.notes_on(tensor), answer.numbers, question(tensor)))
    return answer.numbers


def _read(asked: Sequence[tuple[Tensor, Question]]) -> list[list[Any]]:
    groups = [question(tensor) for tensor, question in asked]

    # Floats cannot carry every integer.
    first = asked[0][0]
    confirmations = [] if first.is_floating_point() else _unconfirmed.pop(first.device, [])
    groups += [confirmation.actual for confirmation in confirmations]

    numbers = iter(torch.stack([part for group in groups for part in group]).tolist())
    answers = [list(islice(numbers, len(group))) for group in groups]

    for confirmation, actual in zip(confirmations, answers[len(asked) :]):
        if actual != confirmation.expected:
            confirmation.notes.trusted = False
    for (tensor, question), answer in zip(asked, answers):
        known.remember(tensor, question, answer)

    return answers[: len(asked)]
