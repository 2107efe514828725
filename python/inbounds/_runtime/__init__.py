"""The run-time guard. It runs in the user's interpreter, so it is pure Python 3.7 and imports torch only on demand.

`inbounds run` carries a copy of this package under another name, so its imports must stay relative and inside it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import OutOfBoundsError, Sample

__all__ = ["OutOfBoundsError", "Sample", "guard"]


@contextmanager
def guard() -> Iterator[None]:
    """Check every risky PyTorch op in this block, and raise `OutOfBoundsError` in place of a faulty one.

    The kernel never starts, so the GPU stays usable. Code under `torch.compile` runs eagerly inside the block.
    """
    from . import session

    with session.raising():
        yield
