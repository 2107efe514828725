"""The tag of an op's result, from those of its arguments."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..tags import PLAIN, SIMULATED, Form, Level, Tag, tag_of
from .kinds import Kind

# A running total takes in a field of every batch.
MOST_FIELDS = 512


def tensors_in(values: Any) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)) and value and not isinstance(value[0], int):
            found += tensors_in(value)
    return found


def result_tag(kind: Kind, args: tuple[Any, ...], tags: list[Tag]) -> Tag:
    if kind.reads_no_values:
        return Tag(on_device=tags[0].on_device)
    if kind.sources is not None and len(args) > 1:
        return _picked(kind, args)

    if kind.is_copying:
        return _copied(tags)
    if kind.is_pointwise and sum(bool(tag.fields) for tag in tags) <= 1:
        return _joined(tags, Form.MAPPED)
    return _joined(tags, Form.MIXED)


def _copied(tags: list[Tag]) -> Tag:
    tag = _joined(tags, Form.VERBATIM)
    return tag._replace(edited=tags[0].edited) if len(tags) == 1 and tags[0].edited is not None else tag


def after_write(written: Tensor, tag: Tag) -> Tag:
    """A detector rescales the boxes in a batch's targets, and then takes one image's classes from beside them."""
    source = next(iter(tag.fields)) if len(tag.fields) == 1 else None
    values, whole = getattr(source, "values", None), written._base

    is_field = values is not None and whole is not None and whole.shape == values.shape and not tag.chosen
    is_edited = is_field and tag.level is Level.DATA and tag.form is not Form.VERBATIM
    return tag._replace(edited=whole.detach().clone() if is_edited else None)


def _joined(tags: list[Tag], form: Form) -> Tag:
    level, fields = Level.DATA, PLAIN.fields
    chosen = built = suspect = on_device = poisoned = False
    for tag in tags:
        if tag.level is Level.SIMULATED:
            return SIMULATED

        level, form = max(level, tag.level), max(form, tag.form)
        if tag.fields:
            fields = fields | tag.fields if fields else tag.fields
        chosen, built, suspect = chosen or tag.chosen, built or tag.built, suspect or tag.suspect
        on_device, poisoned = on_device or tag.on_device, poisoned or tag.poisoned

    if len(fields) > MOST_FIELDS:
        fields, built = PLAIN.fields, True
    kept = tags[0].kept if fields and fields is tags[0].fields else None
    form = form if fields else Form.VERBATIM
    return Tag(level, fields, form, chosen, built, suspect, on_device, poisoned, kept=kept)


def _picked(kind: Kind, args: tuple[Any, ...]) -> Tag:
    positions = kind.sources or ()
    sources = tensors_in(value for at, value in enumerate(args) if at in positions)
    choosers = tensors_in(value for at, value in enumerate(args) if at not in positions)
    source = _copied([tag_of(tensor) for tensor in sources])
    chooser = _joined([tag_of(tensor) for tensor in choosers], Form.VERBATIM)

    if source.level >= Level.MODEL:
        return _joined([source, chooser], Form.MIXED)

    # Constants that are chosen, as from a lookup table, say no more than the choice does.
    if not source.fields and not source.built:
        is_lookup = len(choosers) == 1 and not kind.written and kind.name not in ("scatter", "index_put")
        return _joined([source, chooser], Form.MAPPED if is_lookup else Form.MIXED)

    is_simulated = chooser.level is Level.SIMULATED or chooser.level is Level.PICKED or chooser.suspect
    is_own_choice = chooser.fields <= source.fields and chooser.form <= Form.MAPPED and chooser.level is Level.DATA
    return source._replace(
        level=Level.PICKED if is_simulated else source.level,
        chosen=source.chosen or chooser.built or not is_own_choice,
        on_device=source.on_device or chooser.on_device,
        kept=_kept(kind, choosers) if source.fields and not source.chosen and chooser.level is Level.DATA else None,
    )


def _kept(kind: Kind, choosers: list[Tensor]) -> Tensor | None:
    if len(choosers) != 1 or choosers[0].dtype != torch.bool:
        return None
    if kind.name in ("index", "masked_select"):
        return choosers[0].clone()
    return ~choosers[0] if kind.name in ("masked_fill", "index_put") else None
