"""Arrow tables and flat files of token ids."""

import decimal
import struct

import numpy as np
import pyarrow as pa
import pytest


def write_arrow(project, name, table, writer=pa.ipc.new_stream, rows=2, **options):
    with writer(project.path(name), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as out:
        out.write_table(table, max_chunksize=rows)
    return name


def skewed(vocabulary, dtype, count=5000):
    ids = (np.random.default_rng(0).random(count) ** 4 * vocabulary).astype(dtype)
    ids[-7] = vocabulary
    return ids


LABELS = {
    "int64": pa.array([0, 1, 2, 3]),
    "uint8": pa.array([0, 1, 2, 3], pa.uint8()),
    "float": pa.array([0.0, 1.0, 2.0, 3.0]),
    "decimal": pa.array(map(decimal.Decimal, range(4)), pa.decimal128(38, 0)),
    "dictionary": pa.array([0, 1, 2, 3]).dictionary_encode(),
    "list": pa.array([[0], [], [1, -100], [2, 3]], pa.list_(pa.int32())),
    "large list": pa.array([[0], [], [1, -100], [2, 3]], pa.large_list(pa.int64())),
    "fixed list": pa.array([[0, 0], [1, 1], [2, 2], [2, 3]], pa.list_(pa.int16(), 2)),
    "nested list": pa.array([[[0]], [[1], [2]], [], [[2], [1, 3]]]),
}
OTHERS = {
    "text": pa.array(["a", "b", None, "d" * 40]),
    "view": pa.array(["a", "b" * 40, None, "d" * 40], pa.string_view()),
    "image": pa.array([{"bytes": b"x" * 9, "path": "a"}] * 4),
    "kind": pa.array(list("abab")).dictionary_encode(),
    "nothing": pa.nulls(4),
}


@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_the_row_of_a_bad_label_is_found_among_other_columns(project, kind, writer, compression):
    table = pa.table({**OTHERS, "label": LABELS[kind], "after": OTHERS["text"]})
    write_arrow(project, "train.arrow", table, writer, compression=compression)
    result = project.check("train.arrow", "--num-classes", 3)
    assert result.outcome == ("crash", [3])
    assert "row 3, counted from 0" in project.run("check", "train.arrow", "--num-classes", 3).stdout
    assert project.check("train.arrow", "--num-classes", 4).verdict == "clean"


def test_a_saved_dataset_is_read_by_split_without_its_cache(project):
    project.write("saved/dataset_dict.json", {"splits": ["train", "test"]})
    for split, labels in {"train": [0, 1, 2], "test": [0, 1, 5]}.items():
        write_arrow(project, f"saved/{split}/data-00000-of-00001.arrow", pa.table({"label": labels}))
        project.write(f"saved/{split}/state.json", {})
    write_arrow(project, "saved/train/cache-0123.arrow", pa.table({"label": [9]}))
    assert project.check("saved", "--num-classes", 3).outcome == ("crash", [5])


@pytest.mark.parametrize("writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_an_arrow_file_that_is_cut_short_is_unknown(project, writer):
    write_arrow(project, "train.arrow", pa.table({"label": [0, 1] * 50}), writer, rows=100)
    project.write("train.arrow", project.path("train.arrow").read_bytes()[:-100])
    result = project.check("train.arrow", "--num-classes", 2)
    assert result.verdict == "unknown" and "cut short" in result.text


def test_fix_leaves_an_arrow_file_alone(project):
    write_arrow(project, "train.arrow", pa.table({"label": [1, 2, 3]}))
    before = project.snapshot()
    assert project.run("fix", "train.arrow", "--num-classes", 3, "--map", "3=0", "--apply").returncode != 0
    assert project.snapshot() == before


@pytest.mark.parametrize(
    "vocabulary, dtype", [(4, "u2"), (65, "u2"), (50_257, "u2"), (65, "u4"), (151_000, "u4"), (151_000, "i8")]
)
def test_the_width_of_token_ids_is_told_and_stated(project, vocabulary, dtype):
    project.write("data/train.bin", skewed(vocabulary, dtype).tobytes())
    for path in ["data", "data/train.bin"]:
        result = project.check(path, "--num-classes", vocabulary)
        assert result.outcome == ("crash", [vocabulary])
        assert any("--dtype" in clause for clause in result.json["assumes"])


@pytest.mark.parametrize(
    "content",
    [
        skewed(200, "u1").tobytes(),
        b"To be, or not to be: that is the question. " * 100,
        np.random.default_rng(0).normal(size=2000).astype("f4").tobytes(),
    ],
    ids=["bytes", "text", "floats"],
)
def test_a_width_that_cannot_be_told_is_asked_for(project, content):
    project.write("train.bin", content)
    result = project.check("train.bin", "--num-classes", 256)
    assert result.verdict == "unknown" and "--dtype" in result.text
    assert project.check("train.bin", "--num-classes", 256, "--dtype", "uint8").verdict == "clean"


def test_llm_c_and_megatron_state_the_width(project):
    ids = skewed(50_257, "u2")
    project.write("a.bin", llm_c_file(ids))
    project.write("b.bin", skewed(200, "u1").tobytes())
    project.write("b.idx", b"MMIDIDX\0\0" + struct.pack("<QB", 1, 1))
    for name, vocabulary in {"a.bin": 50_257, "b.bin": 200}.items():
        result = project.check(name, "--num-classes", vocabulary)
        assert result.outcome == ("crash", [vocabulary]) and "--dtype" not in result.text


def lit_gpt_file(ids):
    return b"LITPKDS" + struct.pack("<QBQ", 1, {"uint16": 8, "int32": 4}[ids.dtype.name], len(ids)) + ids.tobytes()


def llm_c_file(ids, mark=20240520):
    return struct.pack("<3i1012x", mark, 1, len(ids)) + ids.tobytes()


@pytest.mark.parametrize("vocabulary, dtype", [(32_000, "u2"), (128_256, "i4")])
def test_the_header_of_lit_gpt_holds_no_ids(project, vocabulary, dtype):
    project.write("train.bin", lit_gpt_file(skewed(vocabulary, dtype)))
    result = project.check("train.bin", "--num-classes", vocabulary)
    assert result.outcome == ("crash", [vocabulary]) and result.json["splits"][0]["labels"] == 5000
    assert "element 4993," in result.text and "--dtype" not in result.text


def test_a_shard_that_is_mostly_padding_is_read(project):
    project.write("data/train_0.bin", skewed(1000, "u2").tobytes())
    project.write("data/train_1.bin", skewed(50_257, "u2").tobytes() + np.full(20_000, 50_256, "u2").tobytes())
    assert project.check("data", "--num-classes", 50_257).outcome == ("crash", [50_257])


@pytest.mark.parametrize("written", [llm_c_file, lit_gpt_file, np.ndarray.tobytes])
def test_a_shard_that_is_cut_short_is_not_passed_over(project, written):
    whole = written(skewed(50_256, "u2"))
    project.write("data/train_0.bin", whole)
    project.write("data/train_1.bin", whole[:4001])
    result = project.check("data", "--num-classes", 50_257)
    assert result.verdict == "unknown" and "train_1.bin: it is cut short" in result.text


@pytest.mark.parametrize(
    "name, content",
    [
        ("multiple-choice", llm_c_file(skewed(65_535, "u2"), mark=20240522)),
        ("LitData", struct.pack("<4I", 2, 16, 10_016, 20_016) + skewed(1000, "i4").tobytes()),
    ],
    ids=["llm.c", "LitData"],
)
def test_lengths_and_offsets_are_not_taken_for_ids(project, name, content):
    result = project.check(project.write("val.bin", content), "--num-classes", 1001)
    assert result.verdict == "unknown" and name in result.text


def test_a_bare_memmap_named_as_an_array_is_read_on_request(project):
    project.write("part-0.npy", skewed(50_257, "u2").tobytes())
    assert "--labels tokens" in project.check("part-0.npy", "--num-classes", 50_257).text
    assert project.check("part-0.npy", "--num-classes", 50_257, "--labels", "tokens").outcome == ("crash", [50_257])


def test_weights_are_not_taken_for_ids(project):
    project.write("run/pytorch_model.bin", b"PK\3\4" + bytes(60))
    project.write("run/train.csv", "label\n0\n1\n")
    assert project.check("run", "--num-classes", 2).verdict == "clean"
    assert "torch.save" in project.check("run/pytorch_model.bin", "--num-classes", 2).text


def test_every_shard_beside_a_token_file_is_read_or_named(project):
    project.write("data/web_train_1.bin", llm_c_file(skewed(50_256, "u2")))
    project.write("data/offsets.bin", np.arange(0, 900_000, 90, "u4").tobytes())
    result = project.check("data", "--num-classes", 50_257)
    assert result.verdict == "clean" and "saw no labels in data/offsets.bin" in result.text

    project.write("data/web_train_2.bin", b"")
    assert "web_train_2.bin: it is empty" in project.check("data", "--num-classes", 50_257).text

    project.write("data/extra_1.bin", llm_c_file(skewed(50_257, "u2")))
    assert project.check("data", "--num-classes", 50_257).outcome == ("crash", [50_257])


def test_rare_tokens_are_neither_warned_of_nor_called_strays(project):
    project.write("train.bin", np.r_[skewed(63, "u2", 50_000), 64].astype("u2").tobytes())
    assert project.check("train.bin", "--num-classes", 100).findings == []

    finding = project.check("train.bin", "--num-classes", 64).only("label-out-of-range")
    assert finding["message"] == "token id 64 does not fit a vocabulary of 64 tokens"
    assert finding["diagnosis"] == "id-beyond-table" and "65" in finding["help"]


def test_ids_beside_the_labels_are_said_to_be_unread(project):
    project.write("train.jsonl", '{"input_ids": [101, 9000], "labels": [0, 1]}\n')
    result = project.check("train.jsonl", "--num-classes", 2)
    assert result.verdict == "clean" and 'the ids in "input_ids" fit your vocabulary' in result.json["assumes"]
    assert "--column input_ids=" in result.text


@pytest.mark.parametrize(
    "rows, verdict",
    [
        ("5962 22307 25 198 8421 356 5120\n", "unknown"),
        ("101 7 25 198 84 356 51 102\n", "unknown"),
        ("1 120 33 40 50\n", "silent-error"),
        ("1 120 33 40 50 90 70\n", "silent-error"),
    ],
)
def test_lines_of_token_ids_are_not_boxes_in_pixels(project, rows, verdict):
    assert project.check(project.write("rows.txt", rows * 2), "--num-classes", 50_257).verdict == verdict
