"""`inbounds run` unpacks this as `sitecustomize`. It starts the guard once the script has imported torch."""

from __future__ import annotations

import os
import sys
from importlib import import_module, machinery, util

# Importing `typing` would slow the start of every Python process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = "_inbounds_guard"


class TorchFinder:
    def __init__(self) -> None:
        self.searching = False
        # Imported now, because the run's folder may be gone by the time it is needed.
        self.swallow = import_module(PACKAGE + ".swallowed").swallow

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> machinery.ModuleSpec | None:
        if name != "torch" or self.searching:
            return None

        # The search asks every finder, this one too.
        self.searching = True
        try:
            spec = util.find_spec(name)
        finally:
            self.searching = False

        loader: Any = spec and spec.loader
        execute = getattr(loader, "exec_module", None)
        if execute is None:
            return None

        def execute_and_guard(module: Any) -> None:
            execute(module)
            if module.__name__ == "torch":
                self.start_guard()

        loader.exec_module = execute_and_guard
        return spec

    def start_guard(self) -> None:
        records = os.path.join(HERE, "records")
        is_rehearsal = os.path.exists(os.path.join(records, "rehearse"))
        try:
            import_module(PACKAGE + (".rehearse" if is_rehearsal else ".reporter")).start(records)
        except Exception as error:
            self.swallow(error, "start the guard")
            print(f"inbounds: the guard could not start, and this process runs without it: {error!r}", file=sys.stderr)
            self.mark_unguarded()

    def mark_unguarded(self) -> None:
        try:
            open(os.path.join(HERE, "records", "process.unguarded"), "w").close()
        except OSError as error:
            self.swallow(error, "write a record")


def is_ours(entry: str) -> bool:
    """Whether a folder on the path is this run's, or that of a run around it."""
    return os.path.abspath(entry) == HERE or os.path.isdir(os.path.join(entry, PACKAGE))


def run_hidden_sitecustomize() -> None:
    others = [entry for entry in sys.path if not is_ours(entry)]
    spec = machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is None or spec.loader is None:
        return

    module = sys.modules["sitecustomize"] = util.module_from_spec(spec)
    spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    if os.path.exists(os.path.join(HERE, "records", "rehearse")):
        import_module(PACKAGE + ".fence").start(HERE)
    sys.meta_path.insert(0, TorchFinder())
    run_hidden_sitecustomize()
