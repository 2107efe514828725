"""What `guard` raises."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Sample:
    """Where a bad value came from. `evidence` is "fetch", "content", "length", "value", "row" or "guess"."""

    index: int
    file: str | None
    evidence: str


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


def fill(error: OutOfBoundsError, record: dict[str, Any]) -> OutOfBoundsError:
    for name in ("op", "value", "bound", "path", "line", "source", "module", "step", "rank"):
        setattr(error, name, record[name])
    sample = record["sample"]
    error.sample = sample and Sample(sample["index"], sample["file"], sample["evidence"])
    return error


def describe(record: dict[str, Any]) -> str:
    facts = [f"{record['message']} ({record['op']})", f"at {record['path']}:{record['line']}: {record['source']}"]
    facts += [f"{name}: {record[name]}" for name in ("module", "step", "rank") if record[name] is not None]
    if record["sample"]:
        facts.append("sample: " + record["sample"]["description"])
    return "\n  ".join(facts)
