"""Python imports this at start-up under `inbounds run`. It starts the guard once the script has imported torch."""

from __future__ import annotations

import os
import sys
from importlib import import_module, machinery, util

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


def start_guard() -> None:
    try:
        import_module("_inbounds_guard.process").start(os.path.join(HERE, "records"))
    except Exception as error:
        print(f"inbounds: the guard could not start, and this process runs without it: {error!r}", file=sys.stderr)


class TorchFinder:
    searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> machinery.ModuleSpec | None:
        if name != "torch" or self.searching:
            return None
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
                start_guard()

        loader.exec_module = execute_and_guard
        return spec


def run_hidden_sitecustomize() -> None:
    others = [
        entry
        for entry in sys.path
        if os.path.abspath(entry) != HERE and not os.path.isdir(os.path.join(entry, "_inbounds_guard"))
    ]
    spec = machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        module = sys.modules["sitecustomize"] = util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, TorchFinder())
    run_hidden_sitecustomize()
