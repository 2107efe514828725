"""Reads from the stack who builds a loader, and how its batches are taken."""

from __future__ import annotations

import dis
from types import FrameType

REBUILDERS = ("accelerate", "lightning", "pytorch_lightning", "lightning_fabric")
"""These wrap the script's loader in one of their own, which is then read in its place."""

_EXPECTING_ANY_LENGTH = (*REBUILDERS, "transformers")
_MACHINERY = ("torch", "torchdata", __name__.partition(".")[0])


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def outside_pytorch(frame: FrameType) -> FrameType:
    while frame.f_back is not None and package_of(frame) in _MACHINERY:
        frame = frame.f_back
    return frame


def is_rebuilding(frame: FrameType) -> bool:
    """Lightning wraps the constructor of every loader, also while the script builds its own."""
    frame = outside_pytorch(frame)
    while frame.f_back is not None and frame.f_code.co_name in ("wrapper", "__init__"):
        frame = outside_pytorch(frame.f_back)
    return package_of(frame) in REBUILDERS


def counts_batches(consumer: FrameType) -> bool:
    """A loop such as `for _ in range(len(loader)): next(batches)` must get as many as the loader promised."""
    if package_of(consumer) in _EXPECTING_ANY_LENGTH:
        return False

    code = consumer.f_code
    is_looping = dis.opname[code.co_code[consumer.f_lasti]] in ("FOR_ITER", "SEND", "YIELD_FROM")
    return not is_looping and "StopIteration" not in code.co_names
