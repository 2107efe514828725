"""What a rehearsal tells `inbounds rehearse`, beyond the facts of a fault. `commands/rehearse` reads these shapes."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ..record import Fault, Folder, Sample, as_plain

if TYPE_CHECKING:
    from .data.loader import Loader


@dataclass(frozen=True)
class Blamed:
    sample: Sample
    description: str
    loader: Loader | None
    value: float | None


@dataclass(frozen=True)
class Tally:
    count: int
    """Of bad samples, or of faulty steps if no sample could be named."""
    samples: list[Blamed]
    values: list[float]
    basis: str
    """ "data", or "model" for a value that real maths made on the initial weights."""


@dataclass(frozen=True)
class Coverage:
    path: str | None
    line: int | None
    number: int
    """Tells apart the loaders that one line builds."""
    samples: int | None
    seen: int
    sharded: bool = False
    passes: int = 0
    whole: bool = False
    read: bool = False
    random: bool = False
    training: bool = False


@dataclass(frozen=True)
class ScriptError:
    type: str
    message: str
    path: str | None
    line: int | None
    traceback: str
    simulated: bool
    """Whether simulated values may have led to it."""
    is_fault: bool
    """Whether it is PyTorch's own error for a fault that is reported."""


@dataclass(frozen=True)
class Progress:
    rank: int | None
    world_size: int | None
    steps: int
    checks: int
    backward_passes: int
    set_aside: int
    coverage: list[Coverage]
    gaps: list[str]
    """Reasons why the verdict cannot be `clean`."""
    assumes: list[str]
    ending: str | None
    """ "finished", "enough" or "error", once the process ends."""
    error: ScriptError | None


def write_progress(folder: Folder, progress: Progress) -> None:
    folder.write_plain("rehearsal", asdict(progress))


def write_fault(folder: Folder, fault: Fault, tally: Tally, label: int) -> None:
    samples = [_plain_sample(blamed) for blamed in tally.samples]
    plain = {**as_plain(fault), "count": tally.count, "samples": samples, "values": tally.values, "basis": tally.basis}
    folder.write_plain("fault", plain, label)


def _plain_sample(blamed: Blamed) -> dict[str, Any]:
    value = blamed.value if blamed.value is not None and math.isfinite(blamed.value) else None
    plain = {**vars(blamed.sample), "description": blamed.description, "loader": None, "value": value}

    loader = blamed.loader
    if loader is not None:
        site = f"{loader.site.path}:{loader.site.line}"
        plain.update(loader=site, loader_number=loader.number, training=loader.is_training)
    return plain
