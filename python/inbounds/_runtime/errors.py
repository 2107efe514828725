"""What `guard` raises."""

from __future__ import annotations

from .record import Fault, Sample


class OutOfBoundsError(IndexError, RuntimeError):
    """An op was about to use `value`, which must stay under `bound`. PyTorch's own errors are of either base type."""

    op: str = ""
    value: float | None = None
    bound: int | None = None
    path: str | None = None
    line: int | None = None
    source: str | None = None
    module: str | None = None
    step: int | None = None
    rank: int | None = None
    sample: Sample | None = None


def fill(error: OutOfBoundsError, fault: Fault) -> None:
    error.op = fault.op
    error.value = fault.value
    error.bound = fault.bound

    error.path = fault.site.path
    error.line = fault.site.line
    error.source = fault.site.source
    error.module = fault.module

    error.rank = fault.rank
    error.step = fault.attribution.step
    error.sample = fault.attribution.sample


def describe(fault: Fault) -> str:
    site, attribution = fault.site, fault.attribution
    lines = [f"{fault.message} ({fault.op})", f"at {site.path}:{site.line}: {site.source}"]

    for name, fact in (("module", fault.module), ("step", attribution.step), ("rank", fault.rank)):
        if fact is not None:
            lines.append(f"{name}: {fact}")
    if attribution.sample is not None:
        lines.append(f"sample: {attribution.description}")

    return "\n  ".join(lines)
