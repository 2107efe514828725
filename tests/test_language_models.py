"""Model folders, the library's example scripts, and the trainers that take a config."""

import struct

import numpy as np
import pytest
from language_models import BERT, GPT2, lines, model, words

BART = {**BERT, "model_type": "bart", "architectures": ["BartForConditionalGeneration"]}
LLAMA = {**BERT, "model_type": "llama", "architectures": ["LlamaForCausalLM"]}
TAGGER = {**BERT, "architectures": ["BertForTokenClassification"]}
CLASSIFIER = {**BERT, "architectures": ["BertForSequenceClassification"]}


@pytest.mark.parametrize(
    "config, row, verdict",
    [
        ({**LLAMA, "model_type": "opt"}, {"input_ids": [1] * 16}, "clean"),
        ({**LLAMA, "model_type": "opt"}, {"input_ids": [1] * 17}, "crash"),
        (LLAMA, {"input_ids": [1] * 99}, "clean"),
        ({**LLAMA, "model_type": "own"}, {"input_ids": [1] * 17}, "unknown"),
        ({**LLAMA, "model_type": "own", "max_position_embeddings": None}, {"input_ids": [1]}, "unknown"),
        (BART, {"input_ids": [3], "labels": [3] * 16}, "clean"),
        (BART, {"input_ids": [3], "labels": [3] * 17}, "crash"),
        ({**BART, "decoder_start_token_id": 20}, {"input_ids": [3], "labels": [3]}, "crash"),
        ({**LLAMA, "pad_token_id": 20}, {"input_ids": [3]}, "crash"),
        ({**GPT2, "pad_token_id": 20}, {"input_ids": [3]}, "clean"),
        (GPT2, {"input_ids": []}, "unknown"),
        (GPT2, {"number": 1}, "unknown"),
        (GPT2, {"text": words(16)}, "clean"),
        (GPT2, {"text": words(17)}, "crash"),
        (GPT2, {"messages": [{"role": "user", "content": words(9)}] * 2}, "crash"),
        (GPT2, {"messages": [{"role": "user", "content": words(9)}]}, "unknown"),
        (TAGGER, {"input_ids": [1, 2], "labels": [0, 1]}, "clean"),
        (TAGGER, {"input_ids": [1, 2], "labels": [0]}, "crash"),
        (CLASSIFIER, {"input_ids": [1], "labels": True}, "crash"),
    ],
)
def test_rows_against_each_table(project, config, row, verdict):
    assert project.check(model(project, config), "--data", lines(project, [row, row])).verdict == verdict


def test_a_verdict_without_a_script_says_what_it_assumes(project):
    result = project.check(model(project, model_max_length=16), "--data", lines(project, [{"text": words(17)}]))

    assert result.verdict == "clean"
    assert "your script truncates long texts" in result.json["assumes"]
    assert result.only("label-out-of-range")["message"].startswith("a row of 17 tokens does not fit")


def test_minus_one_among_the_targets_is_not_blamed_on_the_tokenizer(project):
    result = project.check(model(project), "--data", lines(project, [{"input_ids": [1, 2], "labels": [-1, 2]}]))

    assert "-100" in result.errors[0]["help"]
    assert "resize_token_embeddings" not in result.text


@pytest.mark.parametrize("row, verdict", [({"input_ids": [1]}, "crash"), ({"input_ids": [1], "labels": [1]}, "clean")])
def test_a_generation_id_past_the_table_stops_prompts_only(project, row, verdict):
    project.write("model/generation_config.json", {"pad_token_id": 20})
    assert project.check(model(project, LLAMA), "--data", lines(project, [row])).verdict == verdict


@pytest.mark.parametrize("text, outcome", [("w19", ("clean", [])), ("w21", ("crash", [21]))])
def test_the_tokenizer_that_the_launch_line_names_is_the_one_that_counts(project, text, outcome):
    flags = ["--model_name_or_path", model(project), "--tokenizer_name", model(project, folder="other", size=22)]
    project.write("go.py", "")
    result = project.check("--", "python", "go.py", *flags, "--train_file", lines(project, [{"text": text}]))
    assert result.outcome == outcome


def test_a_model_is_found_in_the_cache_of_the_hub(project):
    model(project, folder="home/hub/models--acme--tiny/snapshots/new")
    model(project, {**GPT2, "vocab_size": 99}, folder="home/hub/models--acme--tiny/snapshots/old")
    project.write("home/hub/models--acme--tiny/refs/main", "new")
    data = lines(project, [{"input_ids": [20]}])

    cache = {"HF_HOME": "home", "HF_HUB_CACHE": ""}
    assert project.check("acme/tiny", "--data", data, env=cache).outcome == ("crash", [20])
    assert project.check("acme/other", "--data", data, env=cache).verdict == "unknown"


def test_an_adapter_has_its_own_tokenizer_and_its_base_models_table(project):
    model(project, folder="adapter", pad_token="[PAD]")
    project.path("adapter/config.json").unlink()
    project.write("adapter/adapter_config.json", {"peft_type": "LORA", "base_model_name_or_path": model(project)})

    assert project.check("adapter", "--data", lines(project, [{"text": "w1"}])).outcome == ("crash", [20])


def test_a_flat_file_of_ids_has_no_rows_to_be_too_long(project):
    project.write("train.bin", struct.pack("<40H", *range(20), *range(20)))
    assert project.check(model(project), "--data", "train.bin", "--dtype", "uint16").verdict == "clean"

    project.write("train.bin", struct.pack("<21H", *range(21)))
    assert project.check("model", "--data", "train.bin", "--dtype", "uint16").outcome == ("crash", [20])


def test_ids_may_lie_in_a_folder_of_arrays(project):
    (project.root / "shards").mkdir()
    np.save(project.root / "shards/0.npy", np.arange(40, dtype="u2") % 20)
    assert project.check(model(project), "--data", "shards").verdict == "clean"

    np.save(project.root / "shards/1.npy", np.arange(21, dtype="u2"))
    assert project.check("model", "--data", "shards").outcome == ("crash", [20])


@pytest.mark.parametrize(
    "array, flags, verdict",
    [
        (np.ones((3, 16), "i8"), [], "clean"),
        (np.ones((3, 17), "i8"), [], "unknown"),
        (np.ones((3, 17), "i8"), ["--set", "max_length=16"], "clean"),
        (np.ones((3, 16), "f4"), [], "unknown"),
    ],
)
def test_an_arrays_rows_are_held_against_the_positions(project, array, flags, verdict):
    np.save(project.root / "ids.npy", array)
    assert project.check(model(project), "--data", "ids.npy", *flags).verdict == verdict


@pytest.mark.parametrize(
    "script, config, train, flags, verdict",
    [
        ("run_clm", GPT2, "One line, with a comma.\nAnother.\n", "", "clean"),
        ("run_clm", GPT2, "One line.\n", "--block_size 17", "crash"),
        ("run_clm", GPT2, [{"input_ids": [20]}], "", "crash"),
        ("run_clm", GPT2, "\n", "", "unknown"),
        ("run_mlm", BERT, words(16), "--line_by_line", "clean"),
        ("run_mlm", BERT, words(17), "--line_by_line", "crash"),
        ("run_ner", BERT, [{"tokens": ["w1"] * 16, "ner_tags": ["O", "B"] * 8}], "", "clean"),
        ("run_ner", BERT, [{"words": ["w1"] * 18, "ner": ["O", "B"] * 9}], "--max_seq_length 16", "clean"),
        ("run_ner", BERT, [{"words": ["w1"] * 18, "ner": ["O", "B"] * 9}], "--max_seq_length 17", "crash"),
        ("run_glue", BERT, [{"text": "w1", "label": n} for n in [5, 9]], "--max_seq_length 16", "clean"),
        ("run_glue", BERT, [{"text": "w1", "label": n} for n in [5, 9]], "", "crash"),
        ("run_glue", BERT, [{"text": "w1", "label": n} for n in [5, 9, -1]], "--max_seq_length 16", "crash"),
        ("run_glue", BERT, [{"text": "w1", "label": n} for n in [0.5, 9.5]], "--max_seq_length 16", "clean"),
        ("run_glue", CLASSIFIER, [{"text": "w1", "label": n} for n in "abc"], "--max_seq_length 16", "crash"),
        ("run_summarization", BART, [{"text": "w1", "summary": words(17)}], "--max_source_length 16", "crash"),
    ],
)
def test_the_librarys_examples(project, script, config, train, flags, verdict):
    data = project.write("train.txt", train) if isinstance(train, str) else lines(project, train)
    line = ["python", project.write(f"{script}.py", ""), "--model_name_or_path", model(project, config)]
    assert project.check("--", *line, "--train_file", data, *flags.split()).verdict == verdict


def test_an_example_raises_on_a_label_that_training_lacks(project):
    train = project.write("train.csv", "text,label\nw1,no\nw1,yes\n")
    val = project.write("dev.csv", "text,label\nw1,no\nw1,maybe\n")
    line = ["python", project.write("run_glue.py", ""), "--model_name_or_path", model(project, BERT)]

    result = project.check("--", *line, "--train_file", train, "--validation_file", val, "--max_seq_length", "8")
    assert (result.verdict, result.errors[0]["locations"][0]["line"]) == ("crash", 3)


@pytest.mark.parametrize(
    "settings, length, verdict",
    [
        ("cutoff_len: 16", 40, "clean"),
        ("cutoff_len: 17", 40, "crash"),
        ("cutoff_len: 17", 3, "unknown"),
        ("cutoff_len: 16\ntemplate: chatml", 3, "crash"),
        ("cutoff_len: 16\ntemplate: chatml\nresize_vocab: true", 3, "clean"),
        ("cutoff_len: 16\neval_dataset: absent", 3, "crash"),
        ("cutoff_len: 16\neval_dataset: remote", 3, "unknown"),
    ],
)
def test_llama_factory(project, settings, length, verdict):
    mine = {"file_name": "mine.json", "columns": {"response": "answer"}}
    project.write("data/dataset_info.json", {"mine": mine, "remote": {"hf_hub_url": "acme/rows"}})
    project.write("data/mine.json", [{"instruction": "w1", "answer": words(length)}])
    project.write("sft.yaml", f"model_name_or_path: {model(project)}\nstage: sft\ndataset: mine\n{settings}\n")

    assert project.check("sft.yaml").verdict == verdict
    assert project.check("--", "llamafactory-cli", "train", "sft.yaml").verdict == verdict


@pytest.mark.parametrize(
    "settings, verdict",
    [
        ("sequence_len: 16\nspecial_tokens: {pad_token: '[PAD]'}", "clean"),
        ("sequence_len: 64", "crash"),
        ("sequence_len: 32", "clean"),
        ("sequence_len: 32\nexcess_length_strategy: truncate", "crash"),
    ],
)
def test_axolotl(project, settings, verdict):
    data = lines(project, [{"instruction": "w1", "output": words(40)}])
    project.write("run.yml", f"base_model: {model(project)}\ndatasets:\n- path: {data}\n  type: alpaca\n{settings}\n")
    assert project.check("--", "axolotl", "train", "run.yml").verdict == verdict
