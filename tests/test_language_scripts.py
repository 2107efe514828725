"""Scripts and notebooks that fine-tune a model of Transformers."""

import textwrap

import pytest
from language_models import BERT, GPT2, lines, model, words

IMPORTS = """
import json
import numpy as np
import pandas as pd
import torch
from datasets import Dataset, DatasetDict, load_dataset
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import LabelEncoder
from torch.utils.data import DataLoader, TensorDataset
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer
from transformers import AutoModelForTokenClassification, HfArgumentParser, Trainer, TrainingArguments
from trl import SFTConfig, SFTTrainer

tokenizer = AutoTokenizer.from_pretrained("model")
"""
WITH_PANDAS = """
df = pd.read_csv("train.csv")
count = 3
{}
data = Dataset.from_pandas(df).map(lambda rows: tokenizer(rows["text"], truncation=True, max_length=16), batched=True)
model = AutoModelForSequenceClassification.from_pretrained("model", num_labels=count)
Trainer(model, train_dataset=data).train()
"""
NAMES = ["bad", "fair", "good"]


def check(project, body, labels=(), *args, config=BERT):
    model(project, config)
    project.write("train.csv", "text,label\n" + "".join(f"w1 w2,{label}\n" for label in labels))
    return project.check(project.write("train.py", IMPORTS + textwrap.dedent(body)), *args)


@pytest.mark.parametrize(
    "steps, labels, verdict",
    [
        ("", [0, 1, 2], "clean"),
        ("", [1, 2, 3], "crash"),
        ("", NAMES, "crash"),
        ("df['label'] -= 1", [1, 2, 3], "clean"),
        ("df['label'] = df.label.apply(lambda x: x - 1)", [0, 1, 2], "crash"),
        ("if df.label.min() == 1:\n    df['label'] -= 1", [0, 1, 2], "unknown"),
        ("df['label'] = df['label'] // 2", [0, 2, 4], "unknown"),
        ("count = df['label'].nunique()", [0, 1, 2], "clean"),
        ("count = len(set(df['label']))", [1, 2, 3], "crash"),
        ("count = df['label'].max() + 1", [1, 2, 7], "clean"),
        ("df['label'] = LabelEncoder().fit_transform(df['label'])", NAMES, "clean"),
        ("df['label'] = LabelEncoder().fit_transform(df['label'])", [*NAMES, "great"], "crash"),
        (
            "e = LabelEncoder()\ndf['label'] = e.fit_transform(df['label'])\ncount = len(e.classes_)",
            [5, 7, 8, 9],
            "clean",
        ),
        ("df['label'] = df['label'].astype('category').cat.codes", NAMES, "clean"),
        (
            "ids = {n: i for i, n in enumerate(df.label.unique())}\ndf['label'] = df.label.map(ids)\ncount = len(ids)",
            "abcd",
            "clean",
        ),
        ("df['label'] = df['label'].map({'bad': 0, 'fair': 1, 'good': 2})", NAMES, "clean"),
        ("df['label'] = df['label'].map({'bad': 1, 'fair': 2, 'good': 3})", NAMES, "crash"),
        ("df['label'] = df['label'].map({'bad': 0, 'good': 1})", NAMES, "crash"),
        ("df['label'] = df['label'].map({'bad': 0, 'good': 1})\ndf = df.dropna()", NAMES, "unknown"),
        ("df['label'] = df['label'].str.lower().map({'bad': 0, 'good': 1})", ["Bad", "GOOD"], "clean"),
        ("ids = {'bad': 0, 'good': 3}\ndf['label'] = [ids[name] for name in df['label']]", ["bad", "good"], "crash"),
        ("df['label'] -= 1\ndf.to_csv('new.csv')\ndf = pd.read_csv('new.csv')", [1, 2, 3], "clean"),
        ("df = df.dropna()", [0, 1, ""], "unknown"),
        ("df['label'] = df['label'].replace(4, 1)", [0, 4], "clean"),
        ("df['label'].replace({4: 1}, inplace=True)", [0, 4], "unknown"),
        ("df['label'] = df['label'].apply(lambda x: 1 if x == 'good' else 0)", NAMES, "clean"),
        ("df['label'] = (df['label'] > 3).astype(int)", [1, 5], "clean"),
        ("df = df[df['label'] != -1]", [0, 1, -1], "unknown"),
        ("df = df.dropna()\ndf['label'] = df['label'].astype(int)", [0, 1, ""], "clean"),
        ("df.columns = ['text', 'y']\ndf = df.rename(columns={'y': 'labels'})", [0, 3], "crash"),
    ],
)
def test_labels_are_followed_from_the_file_to_the_trainer(project, steps, labels, verdict):
    assert check(project, WITH_PANDAS.format(steps), labels).verdict == verdict


OWN_DATASET = """
class Reviews(torch.utils.data.Dataset):
    def __init__(self, encodings, labels):
        self.encodings, self.labels = encodings, labels

    def __getitem__(self, index):
        item = {key: torch.tensor(value[index]) for key, value in self.encodings.items()}
        item["labels"] = torch.tensor(self.labels[index])
        return item

df = pd.read_csv("train.csv")
texts, _, labels, _ = train_test_split(df["text"].tolist(), [label - 1 for label in df["label"]])
model = AutoModelForSequenceClassification.from_pretrained("model", num_labels=3)
Trainer(model=model, train_dataset=Reviews(tokenizer(texts, padding=True), labels)).train()
"""
OWN_LOOP = """
df = pd.read_csv("train.csv")
encoded = tokenizer(list(df.text), padding=True, return_tensors="pt")
rows, _ = torch.utils.data.random_split(TensorDataset(encoded["input_ids"], torch.tensor(df.label.values) - 1), [1, 0])
loader = DataLoader(rows)
model = AutoModelForSequenceClassification.from_pretrained("model", num_labels=3)
for step, batch in enumerate(loader):
    ids, labels = [part.to("cuda") for part in batch]
    model(ids, labels=labels).loss.backward()
"""
OWN_HEAD = """
class Net(torch.nn.Module):
    def __init__(self):
        self.body, self.head = AutoModel.from_pretrained("model"), torch.nn.Linear(8, 3)

    def forward(self, ids):
        return self.head(self.body(ids).pooler_output)

data = load_dataset("csv", data_files="train.csv", split="train").map(lambda row: tokenizer(row["text"]))
net, criterion = Net(), torch.nn.CrossEntropyLoss()
for batch in DataLoader(data):
    criterion(net(batch["input_ids"]), batch["label"] - 1).backward()
"""
EACH_SPLIT = """
data = load_dataset("csv", data_files={"train": "train.csv"})
for name in data:
    data[name] = data[name].map(lambda row: {**tokenizer(row["text"]), "label": row["label"] - 1})
model = AutoModelForSequenceClassification.from_pretrained("model", num_labels=3)
Trainer(model, train_dataset=data["train"]).train()
"""
OWN_READER = """
import csv

texts, labels = [], []
for row in list(csv.reader(open("train.csv")))[1:]:
    texts.append(row[0])
    labels.append(int(row[1]) - 1)
data = Dataset.from_dict({"text": texts, "label": labels}).map(lambda row: tokenizer(row["text"], max_length=16))
Trainer(AutoModelForSequenceClassification.from_pretrained("model", num_labels=3), train_dataset=data).train()
"""


def test_fields_are_followed_by_their_position(project):
    assert check(project, OWN_READER, [1, 2, 3]).verdict == "clean"
    assert check(project, OWN_READER, [1, 2, 4]).outcome == ("crash", [4])


@pytest.mark.parametrize(
    "script", [OWN_DATASET, OWN_LOOP, OWN_HEAD, EACH_SPLIT], ids=["dataset", "loop", "head", "splits"]
)
def test_the_scripts_own_parts(project, script):
    healthy = check(project, script, [1, 2, 3])
    assert (healthy.verdict, healthy.json["assumes"]) == ("clean", [])
    assert check(project, script, [1, 2, 4]).outcome == ("crash", [4])


@pytest.mark.parametrize("settings, verdict", [("", "clean"), ("eval_strategy='epoch'", "crash")])
def test_a_split_counts_once_it_is_evaluated(project, settings, verdict):
    project.write("dev.csv", "text,label\nw1,3\n")
    evaluated = f"TrainingArguments({settings}), eval_dataset=Dataset.from_csv('dev.csv'), train_dataset"
    assert check(project, WITH_PANDAS.format("").replace("train_dataset", evaluated), [0, 1, 2]).verdict == verdict


def test_data_that_is_not_followed_is_never_an_error(project):
    script = "from library import rows\n" + WITH_PANDAS.format("").replace("train_dataset=data", "train_dataset=rows()")

    assert check(project, script, [1, 2, 3]).verdict == "unknown"
    healthy = check(project, script, [0, 1, 2])
    assert (healthy.verdict, len(healthy.json["assumes"])) == ("clean", 1)


def test_labels_are_checked_without_the_model_and_with_data_for_the_hubs(project):
    script = WITH_PANDAS.format("").replace('"model", num', '"acme/absent", num')
    script = 'tokenizer = AutoTokenizer.from_pretrained("acme/absent")' + script.replace(
        'pd.read_csv("train.csv")', 'load_dataset("acme/rows")["train"]'
    )

    assert check(project, script, [0, 1, 2]).verdict == "unknown"
    assert check(project, script, [0, 1, 2], "--data", "train.csv").verdict == "clean"
    assert check(project, script, [0, 1, 3], "--data", "train.csv").outcome == ("crash", [3])


@pytest.mark.parametrize("tags, verdict", [([0, 1], "clean"), ([0, 2], "crash")])
def test_tags_are_followed_through_their_alignment(project, tags, verdict):
    lines(project, [{"tokens": ["w1", "w2"], "tags": tags}] * 2)
    script = """
        def align(rows):
            encoded, labels = tokenizer(rows["tokens"], is_split_into_words=True), []
            for number, tags in enumerate(rows["tags"]):
                aligned = []
                for word in encoded.word_ids(number):
                    if word is None:
                        aligned.append(-100)
                    else:
                        aligned.append(tags[word])
                labels.append(aligned)
            encoded["labels"] = labels
            return encoded

        data = load_dataset("json", data_files={"train": "train.jsonl"}).map(align, batched=True)
        model = AutoModelForTokenClassification.from_pretrained("model", num_labels=2)
        Trainer(model, train_dataset=data["train"]).train()
    """
    assert check(project, script).verdict == verdict


LANGUAGE_MODEL = """
model = AutoModelForCausalLM.from_pretrained("model")
{}
data = load_dataset("json", data_files="train.jsonl", split="train").map(lambda rows: tokenizer({}))
Trainer(model, train_dataset=data).train()
"""
PAD = "tokenizer.add_special_tokens({'pad_token': '[PAD]'})\n"
RESIZE = "model.resize_token_embeddings(len(tokenizer))\n"


@pytest.mark.parametrize(
    "steps, arguments, text, verdict",
    [
        (PAD, "rows['text']", "w1", "crash"),
        (PAD + RESIZE, "rows['text']", "w1", "clean"),
        (RESIZE + PAD, "rows['text']", "w1", "crash"),
        (PAD + RESIZE.replace("len(tokenizer)", "tokenizer.vocab_size"), "rows['text']", "w1", "crash"),
        ("tokenizer.pad_token = tokenizer.eos_token", "rows['text']", "w1", "clean"),
        ("tokenizer.add_tokens(['<new>'])", "rows['text']", "w1", "clean"),
        ("tokenizer.add_tokens(['<new>'])", "rows['text']", "w1 <new>", "crash"),
        ("tokenizer.add_tokens(['<new>'])", "rows['text'], max_length=1", "w1 <new>", "clean"),
        ("tokenizer.add_tokens(['<new>'])", "f'<new> {rows[\"text\"]}', max_length=9", "w1", "crash"),
        ("tokenizer.add_tokens(np.load('words.npy'))", "rows['text']", "w1", "unknown"),
        ("", "rows['text']", words(17), "crash"),
        ("", "rows['text'], truncation=True", words(17), "crash"),
        ("tokenizer.model_max_length = 16", "rows['text'], truncation=True", words(17), "clean"),
        ("", "rows['text'], truncation=True, max_length=16", words(17), "clean"),
        ("", "rows['text'], padding=True, max_length=16", words(17), "crash"),
        ("", "rows['text'], truncation=True, max_length=17", "w1", "clean"),
        ("", "rows['text'], truncation=True, max_length=17, padding='max_length'", "w1", "crash"),
    ],
)
def test_added_tokens_and_truncation(project, steps, arguments, text, verdict):
    lines(project, [{"text": text}, {"text": "w2 w3"}])
    assert check(project, LANGUAGE_MODEL.format(steps, arguments), config=GPT2).verdict == verdict


@pytest.mark.parametrize("settings, verdict", [("", "crash"), ("max_length=16", "clean")])
def test_trl_cuts_where_its_settings_say(project, settings, verdict):
    lines(project, [{"text": words(17)}] * 2)
    script = f"""
        data = load_dataset("json", data_files="train.jsonl", split="train")
        SFTTrainer("model", SFTConfig({settings}), train_dataset=data).train()
    """
    assert check(project, script, config=GPT2).verdict == verdict


@pytest.mark.parametrize("count, verdict", [("2", "crash"), ("3", "clean")])
def test_the_launch_line_fills_the_scripts_dataclasses(project, count, verdict):
    settings = """
        from dataclasses import dataclass

        @dataclass
        class Settings:
            classes: int = 9

        settings, _ = HfArgumentParser((Settings, TrainingArguments)).parse_args_into_dataclasses()
    """
    script = textwrap.dedent(settings) + WITH_PANDAS.format("count = settings.classes")
    assert check(project, script, [0, 1, 2], "--", "python", "train.py", "--classes", count).verdict == verdict


def test_a_notebook_is_read_as_a_script_is(project):
    cells = [
        {"cell_type": "code", "source": source} for source in ["!pip install trl", IMPORTS, WITH_PANDAS.format("")]
    ]
    check(project, "", [1, 2, 3])

    result = project.check(project.write("train.ipynb", {"nbformat": 4, "cells": cells}))
    assert result.outcome == ("crash", [3])


def test_a_column_that_takes_the_place_of_the_stored_labels_is_unknown(project):
    assert check(project, WITH_PANDAS.format("df['label'] = [5] * 3"), [0, 1, 2]).verdict == "unknown"


def test_a_label_that_a_filter_may_drop_is_handed_over(project):
    assert check(project, WITH_PANDAS.format("df = df[df.label < 3]"), [0, 1, 3]).verdict == "unknown"
    assert "inbounds rehearse -- python train.py" in project.run("check", "train.py").stdout
