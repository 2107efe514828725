"""Holds an op to its rule, decides whether to believe a violation, and mends the index so that the script goes on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ... import callers
from ...ops import Op, Violation
from ...swallowed import swallow
from ..data.batch import Field
from ..maths.flow import tensors_in
from ..maths.hollow import filled
from ..tags import Form, Level, is_simulated, put, tag_of
from .uses import Use, uses

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal

# An op may have several bad arguments, and a rule names one at a time.
MOST_REPAIRS = 64


class Checks:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self.count = 0
        self.set_aside = 0
        self._rehearsal = rehearsal
        self._step = rehearsal.step

    def screen(self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """The arguments to run the op with."""
        try:
            return self._screen(op, args, kwargs)
        except Exception as error:
            swallow(error, "check an op")
            self._rehearsal.gaps.add(f"a check of {op.name} could not run")
            return args

    def _screen(self, op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        self.count += 1
        self._rehearsal.faults.went_on()
        if op.name == "aten::binary_cross_entropy":
            args = self._with_valid_noise(args)

        found = uses(op.name, args, kwargs)
        self._rehearsal.lessons.reached_check(op.name, found, args)
        if op.name == "aten::embedding" and is_simulated(args[1]) and not torch.is_grad_enabled():
            self._step.generates = True

        for _ in range(MOST_REPAIRS):
            violation = op.rule(*args, **kwargs)
            if violation is None:
                break

            use = next((use for use in uses(op.name, args, kwargs) or () if use.index is violation.tensor), None)
            wrong = _wrong_elements(violation, use)
            if not self._judge(op, violation, wrong, args, kwargs) or wrong is None:
                break

            mended = _mended(violation.tensor, wrong)
            args = tuple(_replaced(argument, violation.tensor, mended) for argument in args)
        return args

    def _with_valid_noise(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Only real maths can show that a sigmoid is missing."""
        if is_simulated(args[0]):
            self._step.ask_for_real(_here())
        else:
            self._step.answered(_here())

        valid = list(args)
        for at, tensor in enumerate(args[:2]):
            if is_simulated(tensor) and not tag_of(tensor).hollow:
                valid[at] = tensor.nan_to_num(0.5).clamp(0, 1)
                put(valid[at], tag_of(tensor))
        return tuple(valid)

    def _judge(
        self, op: Op, violation: Violation, wrong: Tensor | None, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> bool:
        """Whether to mend the argument. If not, the op runs as it is, and may raise."""
        tag, faults = tag_of(violation.tensor), self._rehearsal.faults
        # On the CPU a CTC loss lets a bad target through, and on a GPU it does not.
        is_lenient = violation.lenient and "ctc" not in op.name

        if tag.level is Level.SIMULATED or (tag.suspect and self._step.has_escaped(violation.value)):
            if not is_lenient:
                self.set_aside += 1
                self._step.ask_for_real(_here())
            return not is_lenient

        if is_lenient:
            faults.warn(op, args, kwargs)
            return False

        doubt = self._doubt(op, violation)
        if doubt is not None:
            self.set_aside += 1
            self._rehearsal.doubts.setdefault(_here(), f"at {_here()}, {violation.message}, but {doubt}")
            return True

        # On the CPU, the script may count on catching PyTorch's error.
        if not any(tag_of(tensor).on_device for tensor in tensors_in(args)):
            faults.may_be_caught(op, violation, wrong, args, kwargs)
            return False

        faults.add(op, violation, wrong, args, kwargs)
        return True

    def _doubt(self, op: Op, violation: Violation) -> str | None:
        """Why a real run might not have come to this, if it might not."""
        tag, step = tag_of(violation.tensor), self._step

        if tag.suspect and step.may_have_led_to(violation.value):
            return "Python made that index after reading simulated values"
        if tag.level is Level.PICKED and (violation.value or 0) < 0:
            return "a simulated choice picked it, and it may be padding that a real one passes over"
        if step.generates and op.name == "aten::embedding" and violation.value == violation.bound:
            return "the sequence was being generated, and a trained model may end it sooner"
        return None


def _here() -> str:
    site = callers.lines()[-1]
    return f"{site.path}:{site.line}"


def _wrong_elements(violation: Violation, use: Use | None) -> Tensor | None:
    tensor = filled(violation.tensor)
    if use is not None:
        return use.wrong()
    if violation.position is None:
        return None

    if not tensor.is_floating_point():
        return tensor == violation.value
    if violation.value == 0:
        return (tensor.sum(-1, keepdim=True) == 0).expand_as(tensor)
    return ~(tensor.isfinite() & (tensor >= 0) & (tensor <= (violation.bound or torch.inf)))


def _mended(tensor: Tensor, wrong: Tensor) -> Tensor:
    tag, harmless = tag_of(tensor), 0.5 if tensor.is_floating_point() else 0

    # A real run would have ended here. The metrics that follow may refuse the same labels, and end this one too.
    is_batch = bool(tag.fields) and all(isinstance(source, Field) for source in tag.fields)
    if is_batch and tag.form is Form.VERBATIM and 0 not in tensor.stride():
        tensor.detach().masked_fill_(wrong, harmless)
        return tensor

    mended = tensor.masked_fill(wrong, harmless)
    put(mended, tag._replace(hollow=False))
    return mended


def _replaced(argument: Any, old: Tensor, new: Tensor) -> Any:
    if isinstance(argument, (list, tuple)):
        return [new if item is old else item for item in argument]
    return new if argument is old else argument
