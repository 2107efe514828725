"""Sees every op below autograd, has it checked, and then runs it or skips it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from ..tags import PLAIN, Level, Tag, put, tag_of
from . import skipping
from .flow import after_write, result_tag, tensors_in
from .hollow import filled, solid
from .kinds import Kind, kind_of

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal


class SkippingMaths(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, rehearsal: Rehearsal) -> None:
        super().__init__()
        self._rehearsal = rehearsal
        self._step = rehearsal.step

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Nothing is compiled, and importing the compiler takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload):
            return func(*args, **kwargs)
        if types and any(kind.__torch_dispatch__ is not Tensor.__torch_dispatch__ for kind in types):
            # A subclass takes the op apart, and its parts come back here.
            return NotImplemented

        kind = kind_of(func)
        if kind.is_view:
            return self._view(func, kind, args, kwargs)
        if kind.name == "lift_fresh":
            return self._built_in_python(func(*args))

        tensors = tensors_in((*args, *kwargs.values()) if kwargs else args)
        if not tensors or tensors[0].is_meta:
            return func(*args, **kwargs)

        if kind.rule is not None:
            args = self._rehearsal.checks.screen(kind.rule, args, kwargs)
            tensors = tensors_in((*args, *kwargs.values()))
        return self._compute(func, kind, args, kwargs, tensors)

    def _view(self, func: Any, kind: Kind, args: Any, kwargs: dict[str, Any]) -> Any:
        base = args[0]
        tag = tag_of(base)
        if kind.name == "slice" and not self._step.has_loader:
            self._rehearsal.tables.sliced(tag, *args)

        try:
            return func(*args, **kwargs)
        except RuntimeError:
            # The strides of a simulated tensor are not those that the real one would have.
            if tag.level is not Level.SIMULATED or kind.written:
                raise
            return func(solid(base), *args[1:], **kwargs)

    def _built_in_python(self, tensor: Tensor) -> Tensor:
        step = self._step
        if tensor.dim() and (step.has_loader or step.model_ran):
            put(tensor, Tag(built=True, suspect=step.has_escapes))
        return tensor

    def _compute(self, func: Any, kind: Kind, args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> Any:
        tags = [tag_of(tensor) for tensor in tensors]
        if kind.is_collective:
            return skipping.communicate(func, args, kwargs, tensors)
        if kind.name == "_local_scalar_dense":
            return self._item(tensors[0], tags[0])

        written = tensors_in(args[at] if at < len(args) else kwargs.get(name) for at, name in kind.written)
        if written and skipping.is_write_skipped(written, tags):
            return skipping.written_results(func, kind, written)

        is_worth_skipping = any(tag.hollow for tag in tags)
        if kind.is_heavy:
            is_worth_skipping = self._is_heavy_skipped(kind, tensors, tags) or is_worth_skipping
        if is_worth_skipping and not written:
            skipped = skipping.skip(func, kind, args, kwargs, tensors)
            if skipped is not None:
                return skipped

        tag = result_tag(kind, args, tags)
        if not self._step.has_loader and kind.name in ("index", "index_select"):
            tag = self._rehearsal.tables.indexed(tag, kind.name, args)

        if any(each.hollow for each in tags) and not kind.reads_no_values:
            args, kwargs = tuple(map(filled, args)), {name: filled(value) for name, value in kwargs.items()}
        result = func(*args, **kwargs)
        if "unique" in kind.name and tag.fields:
            self._step.counts.add(len(result[0]))

        _tag_results(kind, written or tensors_in((result,)), tag, is_write=bool(written))
        return result

    def _item(self, tensor: Tensor, tag: Tag) -> Any:
        self._rehearsal.lessons.python_reads(tensor)
        value = filled(tensor).item()

        # A script may stop at a loss that is not finite.
        is_spoilt = tag.level is Level.SIMULATED and isinstance(value, float) and not math.isfinite(value)
        return 0.5 if is_spoilt else value

    def _is_heavy_skipped(self, kind: Kind, tensors: list[Tensor], tags: list[Tag]) -> bool:
        """Products of data alone may be index arithmetic, and NaN in the input must be followed to where it matters."""
        if not any(tag.level >= Level.MODEL or tensor.requires_grad for tensor, tag in zip(tensors, tags)):
            return False

        step = self._step
        step.model_ran = True
        for at, (tensor, tag) in enumerate(zip(tensors, tags)):
            if tag.level >= Level.MODEL:
                continue

            self._rehearsal.lessons.reached_model(tag)
            # The mask of an attention rightly holds infinities.
            is_mask = at >= 2 or (at == 0 and kind.name == "baddbmm")
            if not is_mask and not tag.poisoned and _is_spoilt(tensor):
                tags[at] = tag._replace(poisoned=True)

        is_poisoned = any(tag.poisoned for tag in tags)
        if not step.is_real and not is_poisoned:
            return True
        if step.may_run_for_real():
            return False

        if is_poisoned:
            self._rehearsal.gaps.add("some inputs hold NaN or infinity, and there was no time to follow all of them")
        return True


def _is_spoilt(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() and not tensor.sum(dtype=torch.float32).isfinite())


def _tag_results(kind: Kind, results: list[Tensor], tag: Tag, *, is_write: bool) -> None:
    if tag == PLAIN:
        return

    for result in results:
        if is_write and tag_of(result).weight:
            continue

        if tag.level is Level.SIMULATED and kind.is_partial and result.is_floating_point() and not result.is_sparse:
            result.nan_to_num_(0.5, 1.0, -1.0)
        put(result, after_write(result, tag) if is_write and tag.fields else tag)
