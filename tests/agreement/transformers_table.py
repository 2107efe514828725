"""Measures the limits of each of Transformers' text models, for the table that `check` embeds.

    python tests/agreement/transformers_table.py            # writes the table
    python tests/agreement/transformers_table.py --check    # fails where it differs from the installed library

`scripts/agreement` runs that check on a sample of the types, and `scripts/agreement --model-types` on all.

Each type is built tiny, with a different size under every key that may size a position table, and is given longer and
longer inputs. The length at which it raises tells the key. A type that cannot be built or run so is left out.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")

import torch
import transformers
from transformers.models.auto import modeling_auto

TABLE = Path(__file__).resolve().parents[2] / "crates/inbounds/src/frameworks/transformers/model_types.tsv"
COLUMNS = "type, limit of the inputs, limit of the decoder, default pad id, whether the embedding takes the pad id"

TASKS = [
    "SEQ_TO_SEQ_CAUSAL_LM",
    "MASKED_LM",
    "CAUSAL_LM",
    "SEQUENCE_CLASSIFICATION",
    "TOKEN_CLASSIFICATION",
    "QUESTION_ANSWERING",
]
POSITION_KEYS = {
    "max_position_embeddings": 32,
    "max_encoder_position_embeddings": 48,
    "max_decoder_position_embeddings": 64,
    "max_seq_len": 80,
    "max_target_positions": 96,
}
# How far a limit may lie from its key's value, and a length past them all.
NEAR, SHORT, LONG = 7, 8, 112
VOCABULARY, TOKEN, MOST_WEIGHTS = 128, 9, 20_000_000

WIDTHS = """hidden_size d_model n_embd dim emb_dim embedding_size word_embed_proj_dim pooler_hidden_size d_embed
    true_hidden_size intra_bottleneck_size input_embedding_size output_embedding_size attention_hidden_size lru_width
    intermediate_size intermediate_size_mlp ffn_dim d_ff d_inner n_inner dff hidden_dim encoder_ffn_dim decoder_ffn_dim
    moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size expert_ffn_hidden_size
    ffn_hidden_size dense_intermediate_size moe_shared_expert_intermediate_size entity_emb_size entity_vocab_size"""
HEADS = """num_attention_heads num_key_value_heads n_head n_heads num_heads encoder_attention_heads
    decoder_attention_heads num_encoder_attention_heads num_decoder_attention_heads"""
DEPTHS = """num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers num_decoder_layers
    num_encoder_layers"""
EXPERTS = "num_experts num_local_experts n_routed_experts moe_num_experts"
TINY = {
    **dict.fromkeys(WIDTHS.split(), 32),
    **dict.fromkeys(HEADS.split(), 2),
    **dict.fromkeys(EXPERTS.split(), 8),
    **dict.fromkeys(["n_group", "topk_group", "num_experts_per_tok"], 1),
    **dict.fromkeys(["kv_lora_rank", "q_lora_rank", "d_kv", "d_head"], 16),
    **dict.fromkeys(["vocab_size", "vocab_size_per_layer_input", "decoder_vocab_size"], VOCABULARY),
    **dict.fromkeys(["bos_token_id", "eos_token_id", "decoder_start_token_id"], 2),
    **dict.fromkeys(["rotary_dim", "attention_window", "mamba_d_state", "state_size"], 8),
    **dict.fromkeys(["mamba_chunk_size", "chunk_size"], 16),
}
SHALLOW = dict.fromkeys(DEPTHS.split(), 2)
# Tried in turn: some types tie their depth or the size of a head to other settings.
RECIPES = [
    {**TINY, **SHALLOW, "head_dim": 16},
    {**TINY, **SHALLOW},
    {**TINY, "head_dim": 16},
    TINY,
    {**TINY, **SHALLOW, "mamba_n_heads": 4, "mamba_d_head": 16, "num_heads": 4, "head_dim": 16, "n_groups": 1},
    {**TINY, **SHALLOW, "coordinate_size": 4, "shape_size": 8, "hidden_size": 48, "channel_shrink_ratio": 2},
    {**TINY, **SHALLOW, "default_language": "en_XX", "attention_types": [[["global"], 2]]},
]


def classes() -> dict[str, str]:
    """Each type, with the class for the first task that it has."""
    found: dict[str, str] = {}
    for task in TASKS:
        for kind, name in getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES").items():
            found.setdefault(kind, name if isinstance(name, str) else name[0])
    return dict(sorted(found.items()))


def stored_key(config: Any, key: str) -> str:
    return str(config.attribute_map.get(key, key))


def build(model_class: Any, default: Any, recipe: dict[str, Any], pad: int) -> Any:
    settings = {"pad_token_id": pad}
    for key, value in {**recipe, **POSITION_KEYS}.items():
        if stored_key(default, key) in vars(default):
            settings[stored_key(default, key)] = value
    config = type(default)(**settings)

    with torch.device("meta"):
        weights = sum(weight.numel() for weight in model_class(config).parameters())
    if weights > MOST_WEIGHTS:
        raise MemoryError(f"{weights} weights")
    return model_class(config).eval()


def runs(model: Any, inputs: int, targets: int) -> bool:
    arguments = {"input_ids": torch.full((1, inputs), TOKEN)}
    if model.config.is_encoder_decoder:
        arguments["decoder_input_ids"] = torch.full((1, targets), TOKEN)
    try:
        model(**arguments)
    except (IndexError, RuntimeError, ValueError, AssertionError):
        return False
    return True


def longest(fits: Callable[[int], bool]) -> int | None:
    if fits(LONG):
        return None

    low, high = SHORT, LONG
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def limit(default: Any, length: int | None, with_next_pad: Callable[[int], bool]) -> str:
    """`none`, or `KEY:DEFAULT:SPARE`, where SPARE counts the rows that hold no token, or is `pad+N`."""
    if length is None:
        return "none"

    (key,) = [key for key, size in POSITION_KEYS.items() if abs(size - length) <= NEAR]
    spare = POSITION_KEYS[key] - length
    follows_pad = spare > 0 and not with_next_pad(length)
    return f"{stored_key(default, key)}:{getattr(default, key)}:{f'pad+{spare - 1}' if follows_pad else spare}"


def measure(model_class: Any, default: Any, recipe: dict[str, Any]) -> list[str]:
    model = build(model_class, default, recipe, pad=1)
    if not runs(model, SHORT, SHORT):
        raise RuntimeError("a short input fails")

    def next_pad() -> Any:
        return build(model_class, default, recipe, pad=3)

    inputs = limit(default, longest(lambda n: runs(model, n, SHORT)), lambda n: runs(next_pad(), n, SHORT))
    decoder = "-"
    if model.config.is_encoder_decoder:
        decoder = limit(default, longest(lambda n: runs(model, SHORT, n)), lambda n: runs(next_pad(), SHORT, n))

    takes_pad = any(getattr(module, "padding_idx", None) == 1 for module in model.modules())
    if takes_pad:
        try:
            build(model_class, default, recipe, pad=VOCABULARY)
            takes_pad = False
        except (AssertionError, IndexError):
            pass
    pad = getattr(default, "pad_token_id", None)
    return [inputs, decoder, "-" if pad is None else str(pad), "yes" if takes_pad else "no"]


def row(kind: str, name: str) -> str | None:
    failure: object = "its text model has a config of its own"
    try:
        model_class, default = getattr(transformers, name), transformers.CONFIG_MAPPING[kind]()
    except Exception as error:
        failure = error
    else:
        for recipe in RECIPES if hasattr(default, "vocab_size") and default.get_text_config() is default else []:
            try:
                return "\t".join([kind, *measure(model_class, default, recipe)])
            except Exception as error:
                failure = error
    print(f"left out {kind}: {str(failure).strip()[:80]!r}", file=sys.stderr)
    return None


def sample(table: dict[str, str], known: dict[str, str]) -> list[str]:
    """The first type of each kind of row. Rows that differ only in their defaults are of one kind."""
    first: dict[tuple[str, ...], str] = {}
    for kind, line in table.items():
        _, inputs, decoder, _, takes_pad = re.sub(r":\d+:", ":", line).split("\t")
        if kind in known:
            first.setdefault((inputs, decoder, takes_pad), kind)
    return list(first.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    parser.add_argument("--sample", action="store_true", help="only one type for each kind of row in the table")
    parser.add_argument("types", nargs="*", help="only these model types")
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    torch.set_grad_enabled(False)

    lines = TABLE.read_text().splitlines() if TABLE.exists() else []
    table = {line.split("\t")[0]: line for line in lines if not line.startswith("#")}
    known = classes()
    chosen = sample(table, known) if args.sample else args.types or known
    measured = {kind: row(kind, known[kind]) for kind in chosen}

    if args.check:
        differing = [kind for kind, line in measured.items() if line != table.get(kind)]
        for kind in differing:
            print(f"table:   {table.get(kind)}\nlibrary: {measured[kind]}")
        print(f"{len(measured) - len(differing)} of {len(measured)} types agree with {transformers.__version__}")
        return int(bool(differing) or not measured)

    # A type that the library has dropped keeps its row, since older releases still run it.
    rows = [line for _, line in sorted({**table, **measured}.items()) if line]
    header = f"# Written by tests/agreement/{Path(__file__).name} from Transformers {transformers.__version__}."
    TABLE.write_text("\n".join([header, f"# {COLUMNS}", *rows]) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
