"""Calls back once the script has imported a module. The guard never imports a library for it."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from types import ModuleType
from typing import Any, Callable

from .swallowed import swallow

Callback = Callable[[ModuleType], None]


def when_imported(name: str, callback: Callback, undo: ExitStack) -> None:
    """Until `undo` closes. If the module is there already, the call comes at once."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)

    entry = (name, callback)
    _finder.waiting.append(entry)
    undo.callback(_finder.forget, entry)
    _finder.call_back()


class _Finder:
    def __init__(self) -> None:
        self.waiting: list[tuple[str, Callback]] = []

    def forget(self, entry: tuple[str, Callback]) -> None:
        if entry in self.waiting:
            self.waiting.remove(entry)

    def call_back(self, finished: str | None = None) -> None:
        for entry in self.waiting[:]:
            name, callback = entry
            module = sys.modules.get(name)
            if module is None or entry not in self.waiting or (name != finished and _is_running(module)):
                continue

            self.forget(entry)
            try:
                callback(module)
            except Exception as error:
                swallow(error, "hook a library")

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # The module that first imports torch began before the guard, so only a later import can notice its end.
        self.call_back()
        if not any(name == awaited for awaited, _ in self.waiting):
            return None

        later: list[Any] = sys.meta_path[sys.meta_path.index(self) + 1 :]
        for finder in later:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                self._follow(spec.loader)
                return spec
        return None

    def _follow(self, loader: Any) -> None:
        execute = getattr(loader, "exec_module", None)
        if execute is None:
            return

        def execute_and_call_back(module: ModuleType) -> None:
            execute(module)
            self.call_back(finished=module.__name__)

        loader.exec_module = execute_and_call_back


def _is_running(module: ModuleType) -> bool:
    return bool(getattr(getattr(module, "__spec__", None), "_initializing", False))


_finder = _Finder()
