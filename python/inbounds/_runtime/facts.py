"""What is gathered after a failure, as plain data. `rules/diagnosis/run/facts.rs` reads it, and explains each field."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Line:
    path: str | None = None
    line: int | None = None
    source: str | None = None


@dataclass(frozen=True)
class Setting:
    place: Line
    expression: str | None = None
    keyword: str | None = None
    defined: Line | None = None
    flag: str | None = None
    is_default: bool = False


@dataclass(frozen=True)
class Tokenizer:
    variable: str
    length: int
    added: list[tuple[int, str, str | None]]
    """Each bad id that is an added token, with its text and its role."""


@dataclass(frozen=True)
class Onset:
    origin: str
    """ "input", "weight", "module" or "nowhere"."""
    name: str = ""
    dtype: str = ""
    kind: str = ""


@dataclass
class Evidence:
    noun: str = ""
    ignored: int | None = None

    values: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    seen: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    distinct: int = 0
    span: tuple[float, float] | None = None
    whole: bool = False
    is_rough: bool = False
    fillers: list[int] = dataclasses.field(default_factory=list)
    classes: list[str] = dataclasses.field(default_factory=list)
    declared: list[int] = dataclasses.field(default_factory=list)

    is_mask: bool = False
    file_values: list[int] = dataclasses.field(default_factory=list)
    folder_values: list[tuple[int, int, list[str]]] = dataclasses.field(default_factory=list)
    masks_in_folder: int = 0
    samples: int = 0
    faulty_samples: int = 0
    companions: int = 0
    length: int | None = None

    source: str = "unknown"
    field: str = ""
    column: str = ""
    coordinate: float | None = None
    index_names: list[str] = dataclasses.field(default_factory=list)
    table_names: list[str] = dataclasses.field(default_factory=list)
    setting: Setting | None = None

    model: str | None = None
    config: dict[str, int] = dataclasses.field(default_factory=dict)
    special_keys: list[str] = dataclasses.field(default_factory=list)
    is_generating: bool = False
    tokenizer: Tokenizer | None = None

    onset: Onset | None = None

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Evidence:
        """The reverse of `dataclasses.asdict`."""
        evidence = cls(**plain)
        if plain.get("setting"):
            setting = plain["setting"]
            defined = setting["defined"] and Line(**setting["defined"])
            evidence.setting = Setting(**{**setting, "place": Line(**setting["place"]), "defined": defined})
        if plain.get("tokenizer"):
            evidence.tokenizer = Tokenizer(**plain["tokenizer"])
        if plain.get("onset"):
            evidence.onset = Onset(**plain["onset"])
        return evidence
