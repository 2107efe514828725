"""Keeps a rehearsal out of trackers and off the Hub, where a variable in the environment is not enough."""

from __future__ import annotations

from typing import Any

from .replace import Function, on_import, replace

_HUB_WRITES = (
    "create_branch",
    "create_commit",
    "create_tag",
    "delete_file",
    "delete_folder",
    "delete_repo",
    "upload_file",
    "upload_folder",
    "upload_large_folder",
)


def silence() -> None:
    on_import("wandb", _silence_wandb)
    on_import("huggingface_hub.hf_api", _silence_hub)


def _silence_wandb(wandb: Any) -> None:
    def disabled(init: Function, *args: Any, **kwargs: Any) -> Any:
        return init(*args, **{**kwargs, "mode": "disabled"})

    replace(wandb, "init", disabled)
    replace(wandb, "login", lambda *_, **__: True)


def _silence_hub(hub: Any) -> None:
    def create_repo(_: Function, *args: Any, **kwargs: Any) -> Any:
        name = kwargs.get("repo_id") or next(arg for arg in args if isinstance(arg, str))
        return hub.RepoUrl(name if "/" in name else f"rehearsal/{name}")

    def skip(_: Function, *args: Any, run_as_future: bool = False, **kwargs: Any) -> Any:
        if not run_as_future:
            return None

        from concurrent.futures import Future

        done: Future[None] = Future()
        done.set_result(None)
        return done

    # The module's functions are the methods of one instance, bound already.
    for owner in (hub, hub.HfApi):
        replace(owner, "create_repo", create_repo)
        for name in _HUB_WRITES:
            replace(owner, name, skip)
