"""What a Transformers model's config and its tokenizer say of the bound and the bad ids."""

from __future__ import annotations

from typing import Any

from .. import callers, stack
from ..facts import Evidence, Tokenizer
from ..ops import Violation

SIZE_KEYS = (
    "vocab_size",
    "max_position_embeddings",
    "n_positions",
    "max_target_positions",
    "max_source_positions",
    "type_vocab_size",
    "num_labels",
)
MOST_TOKENS = 8


def note(evidence: Evidence, violation: Violation) -> None:
    evidence.is_generating = any(frame.f_code.co_name == "generate" for frame in stack.frames())

    models = [module for module in callers.running_modules() if stack.is_a(module, "transformers", "PreTrainedModel")]
    if models:
        evidence.model = callers.variable_for(models[-1])
        evidence.config = {key: size for model in models for key, size in _sizes(model.config).items()}
        evidence.special_keys = _special_keys(models[-1], violation.value)

    found = tokenizer_in_reach()
    if found is not None:
        bad = [value for value, _ in evidence.values[:MOST_TOKENS] if value >= 0]
        evidence.tokenizer = _describe(*found, bad)


def _sizes(config: Any) -> dict[str, int]:
    # Aliases are left out, since the user must write the key that the config stores.
    stored = {**stack.attributes(config), "num_labels": len(getattr(config, "id2label", None) or ())}
    return {key: stored[key] for key in SIZE_KEYS if type(stored.get(key)) is int}


def _special_keys(model: Any, value: float | None) -> list[str]:
    """The settings, such as `pad_token_id`, that have this value."""
    configs = {name: stack.attributes(model).get(name) for name in ("generation_config", "config")}
    # `generate` merges its arguments into a config of its own.
    merged = [found for name, found in stack.variables() if name == "generation_config"]

    keys = []
    for owner, config in [*configs.items(), *(("", config) for config in merged[:1])]:
        for key, ids in stack.attributes(config).items():
            if key.endswith("_token_id") and value in (ids if isinstance(ids, list) else [ids]):
                keys.append(f"{owner}.{key}".lstrip("."))
    return keys


def tokenizer_in_reach() -> tuple[str, Any] | None:
    """The one tokenizer in reach, under the user's name for it. Of several, nothing says which made the ids."""
    found: dict[int, tuple[str, Any]] = {}
    users = list(stack.variables(only_users=True))
    # A library's own name for it would mean nothing in the user's script.
    for name, value in users + [("tokenizer", value) for _, value in stack.variables()]:
        if stack.is_a(value, "transformers", "PreTrainedTokenizerBase"):
            found.setdefault(id(value), (name, value))

    for _, value in [] if found else stack.variables():
        inner = stack.attributes(value).get("tokenizer")
        if stack.is_a(inner, "transformers", "PreTrainedTokenizerBase"):
            found.setdefault(id(inner), ("tokenizer", inner))

    return next(iter(found.values())) if len({len(tokenizer) for _, tokenizer in found.values()}) == 1 else None


def _describe(variable: str, tokenizer: Any, bad: list[int]) -> Tokenizer:
    added = {number: text for text, number in tokenizer.get_added_vocab().items()}
    roles = {str(text): role for role, text in tokenizer.special_tokens_map.items() if not isinstance(text, list)}
    if tokenizer.pad_token is not None:
        roles[str(tokenizer.pad_token)] = "pad_token"

    named = [(value, added[value], roles.get(added[value])) for value in bad if value in added]
    return Tokenizer(variable, len(tokenizer), named)
