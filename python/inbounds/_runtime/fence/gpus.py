"""Many scripts set `CUDA_VISIBLE_DEVICES` themselves. They may read that back, but the driver must not see it."""

from __future__ import annotations

import os
from typing import Any

from .replace import Function, replace

_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")


def keep_hidden() -> None:
    # A shell script or a launcher may have set them since the rehearsal began.
    for name in _VARIABLES:
        os.putenv(name, "-1" if os.name == "nt" else "")

    replace(os, "putenv", _unless_it_shows_gpus)
    replace(os, "unsetenv", _unless_it_shows_gpus)


def _unless_it_shows_gpus(change: Function, name: Any, *value: Any) -> None:
    if os.fsdecode(name) not in _VARIABLES:
        change(name, *value)
