"""What `guard` raises."""

from __future__ import annotations

from importlib import import_module

from .record import Fault, Sample, as_text
from .swallowed import swallow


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
    diagnosis: str | None = None
    cause: str | None = None
    help: str | None = None

    def _diagnose(self, record: str) -> None:
        """Adds the cause and the help, which the native module decides from the record of the fault."""
        try:
            # Under `inbounds run` this file is unpacked alone, and the command prints them at its end.
            native = import_module(".._native", __package__)
        except (ImportError, ValueError):
            return

        try:
            self.diagnosis, self.cause, self.help = native.diagnose(record)
        except ValueError as error:
            swallow(error, "diagnose a fault")
            return
        if self.cause is not None and self.cause not in str(self):
            self.args = (f"{self.args[0]}\n  cause: {self.cause}\n  help: {self.help}",)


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

    # The error's type may be that of an installed inbounds of another release.
    if hasattr(error, "_diagnose"):
        error._diagnose(as_text(fault))


def describe(fault: Fault) -> str:
    site, attribution = fault.site, fault.attribution
    lines = [f"{fault.message} ({fault.op})", f"at {site.path}:{site.line}: {site.source}"]

    for name, fact in (("module", fault.module), ("step", attribution.step), ("rank", fault.rank)):
        if fact is not None:
            lines.append(f"{name}: {fact}")
    if attribution.sample is not None:
        lines.append(f"sample: {attribution.description}")
        if attribution.sample.excerpt is not None:
            lines.append(f"record: {attribution.sample.excerpt}")

    return "\n  ".join(lines)
