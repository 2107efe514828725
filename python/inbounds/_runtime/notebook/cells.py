"""Reads the code cells and runs them as one `__main__` module."""

from __future__ import annotations

import ast
import builtins
import inspect
import json
import linecache
import os
import sys
import traceback
from types import ModuleType
from typing import Any

from . import syntax
from .magics import Shell

# Cells with these tags are not expected to run through.
_SKIPPED = {"skip-execution", "raises-exception"}


def main() -> None:
    path = os.path.abspath(sys.argv[1])
    cells = _code_cells(path)

    # As in Jupyter, the notebook's folder is the working directory and comes first on the path.
    os.chdir(os.path.dirname(path))
    sys.path[0] = os.getcwd()
    sys.argv = sys.argv[1:]

    # The interpreter's own hook would look for each cell's text in a file.
    sys.excepthook = traceback.print_exception

    module = sys.modules["__main__"] = ModuleType("__main__")
    shell = Shell(vars(module))
    vars(builtins).update({"display": _display, "get_ipython": lambda: shell, syntax.SHELL: shell})

    for number, source in cells:
        # `output/rehearse/cells.rs` reads this name.
        _run(source, f"{path}:cell {number}", vars(module))


def _code_cells(path: str) -> list[tuple[int, str]]:
    """Each with its number, counting every cell from 1."""
    try:
        with open(path, "rb") as file:
            cells = json.load(file)["cells"]

        return [
            (number, "".join(cell["source"]))
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code" and _SKIPPED.isdisjoint(cell.get("metadata", {}).get("tags", []))
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        sys.exit(f"{os.path.basename(path)} is not a Jupyter notebook of format 4: {error!r}")


def _run(source: str, name: str, namespace: dict[str, Any]) -> None:
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)

    flags = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
    result = eval(compile(syntax.as_python(source), name, "exec", flags, dont_inherit=True), namespace)

    if inspect.iscoroutine(result):
        import asyncio

        asyncio.run(result)


def _display(*objects: object, **_: object) -> None:
    for shown in objects:
        print(shown)
