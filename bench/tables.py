"""Writes a table or a file of token ids with a planted fault, or times its peer. Needs numpy, polars and pyarrow.

A peer only tallies the same column, and its imports are not counted. It runs in a process of its own, because the
memory of whatever starts a command counts towards that command's peak.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Callable

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

VOCABULARY, SHORT_VOCABULARY, CLASSES = 151_000, 50_257, 1_000
ROW_TOKENS = 500
POSITIONS, TEXT_ROWS = 1_024, 4_000


def token_ids(count: int, vocabulary: int = VOCABULARY) -> NDArray[Any]:
    """Skewed as in text, with one id past the table near the end."""
    ids = (np.random.default_rng(0).random(count) ** 4 * vocabulary).astype("i4")
    ids[-7] = vocabulary
    return ids


def sequences(count: int) -> pl.DataFrame:
    return pl.DataFrame({"input_ids": pl.Series(token_ids(count).reshape(-1, ROW_TOKENS)).arr.to_list()})


def write_npy(folder: Path, scale: int) -> None:
    ids = token_ids(100_000_000)
    np.lib.format.open_memmap(folder / "ids.npy", "w+", ids.dtype, (scale * len(ids),)).reshape(scale, -1)[:] = ids


def write_flat(folder: Path, scale: int) -> None:
    ids = token_ids(100_000_000, SHORT_VOCABULARY).astype("u2")
    with (folder / "train.bin").open("wb") as file:
        for _ in range(scale):
            ids.tofile(file)


def write_parquet(folder: Path, scale: int) -> None:
    pl.concat([sequences(50_000_000)] * scale, rechunk=False).write_parquet(folder / "ids.parquet")


def write_arrow(folder: Path, scale: int) -> None:
    """As `datasets` writes it: a stream of batches of 1,000 rows."""
    table = sequences(50_000_000).to_arrow().cast(pa.schema({"input_ids": pa.list_(pa.int32())}))
    with pa.ipc.new_stream(folder / "ids.arrow", table.schema) as stream:
        for _ in range(scale):
            stream.write_table(table, max_chunksize=1_000)


def write_json_lines(folder: Path, scale: int) -> None:
    text = sequences(30_000_000).write_ndjson()
    with (folder / "ids.jsonl").open("w") as file:
        file.writelines([text] * scale)


def write_list(folder: Path, scale: int) -> None:
    labels = np.random.default_rng(0).integers(0, CLASSES, 5_000_000 * scale)
    labels[-7] = CLASSES
    path = pl.format("images/{}.jpg", pl.int_range(len(labels)))
    pl.DataFrame({"label": labels}).select(path.alias("path"), "label").write_csv(folder / "list.csv")


def sentences(rows: int) -> Iterator[str]:
    """Made-up words, in rows too long in bytes to be passed without tokenising. One is too long in tokens."""
    random = np.random.default_rng(0)
    letters = np.array(list("eeetttaaooiinnsshhrrdlcumwfgypbvk"))
    words = np.array(["".join(random.choice(letters, 2 + rank.bit_length() // 3)) for rank in range(30_000)])
    for row in range(rows):
        count = 2 * POSITIONS if row == rows - 7 else 400
        yield " ".join(words[(random.random(count) ** 4 * len(words)).astype(int)])


def write_text(folder: Path, scale: int) -> None:
    """With a GPT-2 folder whose tokenizer is trained here, so that nothing is downloaded."""
    from tokenizers import ByteLevelBPETokenizer

    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(sentences(2_000), 16_000, show_progress=False)
    (folder / "model").mkdir()
    tokenizer.save(str(folder / "model/tokenizer.json"))

    config = {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], "vocab_size": 16_000}
    (folder / "model/config.json").write_text(json.dumps({**config, "n_positions": POSITIONS}))
    text = "".join(json.dumps({"text": sentence}) + "\n" for sentence in sentences(TEXT_ROWS))
    (folder / "rows.jsonl").write_text(text * scale)


def tally_ids(frame: pl.LazyFrame) -> object:
    return frame.select(pl.col("input_ids").explode().value_counts()).collect()


def tally_arrow(folder: Path) -> object:
    table = pa.ipc.open_stream(pa.memory_map(str(folder / "ids.arrow"))).read_all()
    return pc.value_counts(pc.list_flatten(table["input_ids"]))


def tally_list(folder: Path) -> object:
    return pl.scan_csv(folder / "list.csv").select(pl.col("label").value_counts(), pl.col("path").n_unique()).collect()


def longest_row(folder: Path) -> object:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "model/tokenizer.json"))
    frames = pl.read_ndjson(folder / "rows.jsonl").iter_slices(1_000)
    return max(len(row) for frame in frames for row in tokenizer.encode_batch_fast(frame["text"].to_list()))


KINDS: dict[str, tuple[Callable[[Path, int], None], Callable[[Path], object]]] = {
    "npy": (write_npy, lambda folder: np.bincount(np.load(folder / "ids.npy"))),
    "flat": (write_flat, lambda folder: np.bincount(np.memmap(folder / "train.bin", "u2", "r"))),
    "parquet": (write_parquet, lambda folder: tally_ids(pl.scan_parquet(folder / "ids.parquet"))),
    "arrow": (write_arrow, tally_arrow),
    "jsonl": (write_json_lines, lambda folder: tally_ids(pl.scan_ndjson(folder / "ids.jsonl"))),
    "csv": (write_list, tally_list),
    "text": (write_text, longest_row),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=int, help="write the data, at this multiple of its size")
    args = parser.parse_args()

    write, peer = KINDS[args.kind]
    if args.scale:
        args.folder.mkdir(parents=True)
        write(args.folder, args.scale)
        return

    # The first call loads what the library loads lazily.
    peer(args.folder)
    start = time.perf_counter()
    peer(args.folder)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
