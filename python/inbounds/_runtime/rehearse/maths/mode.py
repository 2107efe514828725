"""Sees every op below autograd, has it checked, and then runs it or skips it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from ..tags import PLAIN, SIMULATED, Level, Tag, is_simulated, put, tag_of
from . import shapes
from .flow import result_tag, tensors_in
from .hollow import LARGE, POOL, filled, hollow, is_inexact, solid
from .kinds import Kind, kind_of

if TYPE_CHECKING:
    from ..rehearsal import Rehearsal

_NOT_SKIPPED = object()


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
            return _communicate(func, args, kwargs, tensors)
        if kind.name == "_local_scalar_dense":
            return self._item(tensors[0], tags[0])

        written = tensors_in(args[at] if at < len(args) else kwargs.get(name) for at, name in kind.written)
        if written and _is_write_skipped(written, tags):
            return _written_results(func, kind, written)

        is_worth_skipping = any(tag.hollow for tag in tags)
        if kind.is_heavy:
            is_worth_skipping = self._is_heavy_skipped(kind, tensors, tags) or is_worth_skipping
        if is_worth_skipping and not written:
            skipped = _skip(func, kind, args, kwargs, tensors, tags)
            if skipped is not _NOT_SKIPPED:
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
            if (
                at < 2
                and not tag.poisoned
                and tensor.is_floating_point()
                and not tensor.sum(dtype=torch.float32).isfinite()
            ):
                tags[at] = tag._replace(poisoned=True)

        is_poisoned = any(tag.poisoned for tag in tags)
        if not step.is_real and not is_poisoned:
            return True
        if step.may_run_for_real():
            return False

        if is_poisoned:
            self._rehearsal.gaps.add("some inputs hold NaN or infinity, and there was no time to follow all of them")
        return True


def _skip(func: Any, kind: Kind, args: Any, kwargs: dict[str, Any], tensors: list[Tensor], tags: list[Tag]) -> Any:
    """Results in the op's place, unless it is small or they are such as an index is made of."""
    if kind.name == "empty_like" and kwargs.get("dtype") is None:
        return hollow(tensors[0].shape, tensors[0].dtype)

    inputs = max(tensor.numel() for tensor in (tensors[1:] if kind.name == "embedding" else tensors))
    if inputs < LARGE and not kind.is_heavy and not kind.is_pointwise:
        return _NOT_SKIPPED

    shaped = shapes.results(func, kind, args, kwargs)
    if shaped is None:
        return _NOT_SKIPPED

    outputs = shapes.largest(shaped)
    if kind.reads_no_values and outputs < POOL:
        return _NOT_SKIPPED
    if max(inputs, outputs) < LARGE:
        return _NOT_SKIPPED

    # The places of the largest values may be any, and 0 is always valid.
    is_search = kind.name.startswith("max_pool") or (inputs > POOL and kind.name in ("argmax", "argmin", "max", "min"))
    return shapes.stand_ins(shaped) if is_search or shapes.are_inexact(shaped) else _NOT_SKIPPED


def _is_write_skipped(written: list[Tensor], tags: list[Tag]) -> bool:
    """Nothing is written into a hollow tensor, and no noise into a weight, which a real step may need."""
    if not any(tag.level is Level.SIMULATED for tag in tags):
        return False

    targets = [tag_of(tensor) for tensor in written]
    if any(tag.hollow or tag.weight for tag in targets):
        return True
    if not all(is_inexact(tensor.dtype) and tensor.numel() >= POOL for tensor in written):
        return False

    for tensor in written:
        put(tensor, SIMULATED)
    return True


def _written_results(func: Any, kind: Kind, written: list[Tensor]) -> Any:
    count = len(func._schema.returns)
    if count == 0:
        return None
    return written[0] if count == 1 else tuple(written[:count])


def _tag_results(kind: Kind, results: list[Tensor], tag: Tag, *, is_write: bool) -> None:
    if tag == PLAIN:
        return

    for result in results:
        if is_write and tag_of(result).weight:
            continue

        if tag.level is Level.SIMULATED and kind.is_partial and result.is_floating_point() and not result.is_sparse:
            result.nan_to_num_(0.5, 1.0, -1.0)
        put(result, tag)


def _communicate(func: Any, args: Any, kwargs: dict[str, Any], tensors: list[Tensor]) -> Any:
    """Other ranks are waiting, so a collective always runs, and on memory that it may write to."""
    if not any(map(is_simulated, tensors)):
        return func(*args, **kwargs)

    def sendable(value: Any) -> Any:
        if isinstance(value, list):
            return [sendable(item) for item in value]
        if not isinstance(value, Tensor):
            return value

        tag = tag_of(value)
        if not tag.hollow and not tag.weight:
            put(value, SIMULATED)
        return solid(value) if tag.hollow else value

    return func(*map(sendable, args), **kwargs)
