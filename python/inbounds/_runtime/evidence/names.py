"""What the code calls the indices and the table, which shows what they are for."""

from __future__ import annotations

from torch import Tensor

from .. import callers, stack
from ..facts import Evidence
from ..ops import Violation

MOST_NAMES = 8
# PyTorch's and the libraries' own parameters, which every tensor passes through.
SAY_NOTHING = ("self", "input", "x", "tensor", "weight", "value", "out")


def note(evidence: Evidence, violation: Violation) -> None:
    evidence.index_names = variables_for(violation.tensor)
    if violation.table is not None:
        evidence.table_names = _table_names(violation.table)


def _is_same(value: object, wanted: Tensor) -> bool:
    # A row of `edge_index` is a view of it.
    return value is wanted or (wanted._base is not None and value is wanted._base)


def variables_for(wanted: Tensor) -> list[str]:
    names = [name for name, value in stack.variables() if _is_same(value, wanted) and name not in SAY_NOTHING]
    return list(dict.fromkeys(names))[:MOST_NAMES]


def _table_names(table: Tensor) -> list[str]:
    """Its path in the running model, its variables, and the classes of the modules nearest to it."""
    running = callers.running_modules()
    names = []
    if running and any(tensor is table for tensor in running[0].parameters(recurse=False)):
        nearest = list(dict.fromkeys(running))[:2]
        names.append(callers.module_name() or "")
        names += [type(module).__name__ for module in nearest if len(list(module.children())) < 2]
    elif running:
        named = [*running[-1].named_parameters(), *running[-1].named_buffers()]
        names += [name for name, tensor in named if _is_same(tensor, table)]

    return [name for name in [*names, *variables_for(table)] if name][:MOST_NAMES]
