"""The part of a rehearsal's fence that lives in Python. It starts with the interpreter, and never imports torch."""

from __future__ import annotations

import os

from . import gpus, renames, trackers


def start(folder: str) -> None:
    """`folder` is the run's own. What is in it tells what the kernel leaves for us to do."""
    gpus.keep_hidden()
    trackers.silence()

    if os.path.isdir(os.path.join(folder, "shadow")):
        from . import redirect

        redirect.start(folder)
    elif os.name == "posix":
        renames.allow_across_layers()

    if os.path.exists(os.path.join(folder, "records", "offline")):
        from . import network

        network.close(os.path.join(folder, "ports"))
