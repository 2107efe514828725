"""The decorators that say which ops a rule is for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Optional

from .bounds import Violation

Rule = Callable[..., Optional[Violation]]


@dataclass(frozen=True)
class Op:
    name: str
    """As it is reported, such as `aten::gather`."""
    rule: Rule


@dataclass(frozen=True)
class EntryPoint:
    owner: Any
    name: str
    op: Op


ATEN: dict[str, Op] = {}
LEGACY: dict[str, Op] = {}
COMPOSITE: list[EntryPoint] = []


def aten(*names: str) -> Callable[[Rule], Rule]:
    """For every overload of these ATen ops, and of their in-place forms."""

    def register(rule: Rule) -> Rule:
        for name in names:
            ATEN[name] = Op("aten::" + name, rule)
        return rule

    return register


def legacy(*names: str, reported_as: str | None = None) -> Callable[[Rule], Rule]:
    """For the Python functions that lead to an op before torch 2.4, where its ATen name is not one of them."""

    def register(rule: Rule) -> Rule:
        for name in names:
            LEGACY[name] = Op("aten::" + (reported_as or name), rule)
        return rule

    return register


def composite(name: str, *owners: Any) -> Callable[[Rule], Rule]:
    """For a function of these modules or classes that never reaches the dispatcher's key under its own name."""

    def register(rule: Rule) -> Rule:
        for owner in owners:
            COMPOSITE.append(EntryPoint(owner, name, Op("aten::" + name, rule)))
        return rule

    return register


def with_in_place_forms(table: dict[str, Op]) -> dict[str, Op]:
    """An in-place form shares its op's rule, unless it has its own. Not all of these names exist."""
    in_place = {name + "_": Op(op.name + "_", op.rule) for name, op in table.items()}
    return {**in_place, **table}
