"""`inbounds rehearse`, inside the user's Python: it runs a script with no GPU and with the heavy maths skipped.

This package uses the rest of the runtime, and nothing uses it. Only this file may be read by an old Python.
"""

from __future__ import annotations

import os

import torch

from ..ops.values import VERSION
from ..record import Folder

OLDEST_TORCH = (2, 4)


def start(path: str) -> None:
    folder = Folder(path)
    if VERSION < OLDEST_TORCH:
        # The script would otherwise train for real.
        folder.mark("torch.old", torch.__version__)
        os._exit(2)

    from .install import install

    install(folder)
    folder.mark("rehearsal.guarded")
