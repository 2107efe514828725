"""The decorators that say which ops a rule is for."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any, Callable, Optional

from .bounds import Violation

Rule = Callable[..., Optional[Violation]]


@dataclass(frozen=True)
class Op:
    name: str
    """As it is reported, such as `aten::gather`."""
    rule: Rule
    raises_on_cpu: bool = False
    """Whether the CPU kernel refuses all that the rule does. There, the rule is needed only after an error."""


@dataclass(frozen=True)
class EntryPoint:
    owner: Any
    name: str
    op: Op


@dataclass(frozen=True)
class LibraryFunction:
    module: str
    path: str
    """A function of the module, or `Class.method`."""
    op: Op


ATEN: dict[str, Op] = {}
LEGACY: dict[str, Op] = {}
COMPOSITE: list[EntryPoint] = []
LIBRARY: list[LibraryFunction] = []


def aten(*names: str, raises_on_cpu: bool = False) -> Callable[[Rule], Rule]:
    """For every overload of these ATen ops, and of their in-place forms."""

    def register(rule: Rule) -> Rule:
        for name in names:
            ATEN[name] = Op("aten::" + name, rule, raises_on_cpu)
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


def library(modules: list[str], *paths: str, reported_as: str) -> Callable[[Rule], Rule]:
    """For functions whose work the dispatcher does not see, once the script imports one of their modules.

    Their order of arguments changes between releases, so the rule is given all of them by name.
    """

    def register(rule: Rule) -> Rule:
        LIBRARY.extend(LibraryFunction(module, path, Op(reported_as, rule)) for module in modules for path in paths)
        return rule

    return register


def only_if(is_well_formed: Callable[..., bool]) -> Callable[[Rule], Rule]:
    """Leaves a call with a wrong dtype or shape to PyTorch, which says so before any kernel starts.

    The test takes the op's arguments, and runs only when the rule has found something or has failed.
    """

    def restrict(rule: Rule) -> Rule:
        @functools.wraps(rule)
        def restricted(*args: Any, **kwargs: Any) -> Violation | None:
            try:
                violation = rule(*args, **kwargs)
            except (IndexError, RuntimeError):
                if not is_well_formed(*args, **kwargs):
                    return None
                raise
            return violation if violation is not None and is_well_formed(*args, **kwargs) else None

        return restricted

    return restrict


def with_in_place_forms(table: dict[str, Op]) -> dict[str, Op]:
    """An in-place form shares its op's rule, unless it has its own. Not all of these names exist."""
    in_place = {name + "_": replace(op, name=op.name + "_") for name, op in table.items()}
    return {**in_place, **table}
