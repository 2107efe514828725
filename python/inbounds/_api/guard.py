"""`inbounds.guard`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def guard() -> Iterator[None]:
    """Check every risky PyTorch op in this block, and raise `OutOfBoundsError` in place of a faulty one.

    The kernel never starts, so the GPU stays usable. Code under `torch.compile` runs eagerly inside the block.
    """
    # This imports torch, which `import inbounds` must not.
    from .._runtime.guard import raising

    with raising():
        yield
