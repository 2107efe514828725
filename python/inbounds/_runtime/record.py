"""The facts of a fault, and the files that bring them to `inbounds run`. Nothing else writes JSON."""

from __future__ import annotations

import json
import math
import os
import socket
from dataclasses import asdict, dataclass, field
from typing import Any

from .facts import Evidence, Line
from .swallowed import swallow

__all__ = ["Attribution", "Fault", "Folder", "Line", "Sample", "Stored", "as_plain", "as_text", "attach", "attached"]

_ATTACHED = "_inbounds_fault"


@dataclass(frozen=True)
class Sample:
    """Where a bad value came from. `evidence` is "fetch", "content", "length", "value", "row" or "guess"."""

    index: int
    file: str | None
    evidence: str
    line: int | None = field(default=None, compare=False)
    """In `file`, where the record is stored."""
    excerpt: str | None = field(default=None, compare=False)
    image: str | None = field(default=None, compare=False)
    """If `file` is a mask, the picture that it labels."""


@dataclass(frozen=True)
class Stored:
    """Where a file of the user's holds a sample's record."""

    place: Line
    column: str | None
    holds_value: bool
    """Whether the bad value itself stands there, and not only the text that gave it."""


@dataclass(frozen=True)
class Attribution:
    """What is known of the data behind a fault."""

    sample: Sample | None = None
    description: str = ""
    """The sample and its evidence, in words."""
    step: int | None = None
    batch: list[int] = field(default_factory=list)
    stored: Stored | None = None


@dataclass
class Fault:
    op: str
    message: str
    value: float | None
    bound: int | None
    time: float
    site: Line
    through: list[Line]
    """The lines of libraries between the site and the op, innermost first."""
    lenient: bool
    """Whether the GPU lets it through without an assert."""
    on_cpu: bool
    repeat: bool
    """Whether this op has been faulty at this site before."""
    module: str | None = None
    rank: int | None = None
    attribution: Attribution = field(default_factory=Attribution)
    evidence: Evidence = field(default_factory=Evidence)


def attach(carrier: object, fault: Fault) -> None:
    """Keep a fault on an error. As plain data, since the error may be unpickled where this package is absent."""
    setattr(carrier, _ATTACHED, asdict(fault))


def attached(carrier: object) -> Fault | None:
    plain = getattr(carrier, _ATTACHED, None)
    if plain is None:
        return None

    fault = Fault(**plain)
    fault.site = Line(**plain["site"])
    fault.through = [Line(**line) for line in plain["through"]]

    attribution = plain["attribution"]
    sample = attribution["sample"] and Sample(**attribution["sample"])
    stored = attribution.get("stored") and Stored(
        **{**attribution["stored"], "place": Line(**attribution["stored"]["place"])}
    )
    fault.attribution = Attribution(**{**attribution, "sample": sample, "stored": stored})
    fault.evidence = Evidence.from_plain(plain.get("evidence", {}))
    return fault


def as_plain(fault: Fault) -> dict[str, Any]:
    """The shape that `records.rs` reads."""
    attribution = fault.attribution
    sample = None
    if attribution.sample is not None:
        sample = {**asdict(attribution.sample), "description": attribution.description}

    # JSON has no NaN or infinity. The message still names them.
    value = fault.value
    if isinstance(value, float) and not math.isfinite(value):
        value = None

    return {
        "op": fault.op,
        "message": fault.message,
        "value": value,
        "bound": fault.bound,
        "time": fault.time,
        **asdict(fault.site),
        "through": [asdict(line) for line in fault.through],
        "module": fault.module,
        "rank": fault.rank,
        "sample": sample,
        "step": attribution.step,
        "batch": attribution.batch,
        "stored": attribution.stored and asdict(attribution.stored),
        "evidence": asdict(fault.evidence),
    }


def as_text(fault: Fault) -> str:
    """With a lone surrogate from a file's name replaced, which no UTF-8 reader would take."""
    return json.dumps(as_plain(fault), ensure_ascii=False).encode("utf-8", "replace").decode()


class Folder:
    """The records of one run, shared by all its processes. A file's extension says what kind it is."""

    def __init__(self, path: str) -> None:
        self._path = path

    def write(self, kind: str, fault: Fault, label: object = "") -> None:
        """Replaces this process's record of the same kind and label."""
        self.write_plain(kind, as_plain(fault), label)

    def write_plain(self, kind: str, plain: dict[str, Any], label: object = "") -> None:
        path = self._own_file(kind, label)
        try:
            # The process may be killed at any moment, and half a record is of no use.
            with open(path + ".part", "wb") as file:
                file.write(json.dumps(plain, ensure_ascii=False).encode("utf-8", "replace"))
            os.replace(path + ".part", path)
        except Exception as error:
            swallow(error, "write a record")

    def count(self, kind: str, label: str, number: int) -> None:
        """Replaces this process's count of the same kind and label."""
        path = self._own_file(kind, label)
        try:
            with open(path + ".next", "w") as file:
                file.write(str(number))
            os.replace(path + ".next", path)
        except OSError as error:
            swallow(error, "write a record")

    def remove(self, kind: str) -> None:
        try:
            os.remove(self._own_file(kind, ""))
        except OSError as error:
            swallow(error, "remove a record")

    def mark(self, name: str, text: str = "") -> None:
        """Note a fact about the whole run. Processes share the file, so workers do not pile them up."""
        try:
            with open(os.path.join(self._path, name), "w") as file:
                file.write(text)
        except OSError as error:
            swallow(error, "write a record")

    def is_marked(self, name: str) -> bool:
        return os.path.exists(os.path.join(self._path, name))

    def _own_file(self, kind: str, label: object) -> str:
        return os.path.join(self._path, f"{socket.gethostname()}-{os.getpid()}-{label}.{kind}")
