"""Configs, labels and logs as editors and shells save them."""

import gzip
import json

import pytest
from conftest import coco, rtdetr, timesformer

from . import projects
from .projects import boxes, by_lines
from .terminal import Examples
from .test_explain import kernel, traceback

ENCODINGS = {
    "utf-8": lambda text: text.encode(),
    "utf-8-bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le-bom": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "utf-16-be-bom": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "latin-1": lambda text: text.encode("latin-1"),
}
LOG = kernel("t >= 0 && t < n_classes", "café.cu") + traceback("café.py")

# A builder returns the arguments that check its project, and the file to save in each encoding.
example = Examples()


@example
def yaml_config(project):
    config = rtdetr(project, by_lines(coco(range(4))), settings="num_classes: 3  # café")
    return config, config


@example
def python_config(project):
    config = projects.mmdet(project, {1: "café", 2: "thé"}, names="('café', 'thé')", classes=1)
    return config, config


@example
def json_config(project):
    arguments = projects.transformers(project, *[{"label": label} for label in [1, 2, 3]])
    project.write("model/config.json", project.read("model/config.json").replace("fair", "médiocre"))
    return arguments, "model/config.json"


@example
def shell_config(project):
    config = projects.mlperf_retinanet(project, [0, 999])
    return config, project.write(config, project.read(config) + "# café\n")


@example
def settings_file(project):
    projects.table(project, [1, 2, 3])
    settings = 'version = 1\n[[field]]\nlimit = 3  # café\nsources = { train = "train.csv" }\n'
    return ".", project.write("inbounds.toml", settings)


@example
def pinned_version(project):
    data = projects.ultralytics(project, boxes(2))
    return data, project.write("requirements.txt", "ultralytics==8.1.47  # café\n")


@example
def coco_labels(project):
    return rtdetr(project, by_lines(coco([0, 1, 2, 3], {0: "a", 1: "b", 2: "c", 3: "café"}))), "train.json"


@example
def csv_labels(project):
    return "train.csv --num-classes 2", project.write("train.csv", "text,label\r\nthé,1\r\ncafé,2\r\n")


@example
def jsonl_labels(project):
    rows = '{"text": "thé", "label": 1}\n{"text": "café", "label": 2}\n'
    return "train.jsonl --num-classes 2", project.write("train.jsonl", rows)


@example
def voc_labels(project):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    objects = "".join(f"<object><name>{label}</name>{box}</object>\n" for label in [1, 2])
    text = f"<annotation><filename>café.jpg</filename>\n{objects}</annotation>\n"
    return "Annotations --num-classes 2", project.write("Annotations/a.xml", text)


@example
def yolo_labels(project):
    return projects.ultralytics(project, boxes(1, 2), version="8.3.100"), "labels/train/b.txt"


@example
def clip_list(project):
    return timesformer(project, "thé.mp4 1\ncafé.mp4 6\n"), "data/train.csv"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", example)
def test_file(project, terminal, snapshot, name, encoding):
    arguments, file = example[name](project)
    saved = ENCODINGS[encoding](project.read(file))
    project.write(file, saved)

    terminal.run(f"check {arguments}")
    terminal.run(f"fix --apply {arguments}")
    if project.path(file).read_bytes() != saved:
        terminal.show(file)
    assert terminal.transcript == snapshot


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_log(project, terminal, snapshot, encoding):
    saved = ENCODINGS[encoding](LOG)
    plain = terminal.run("explain " + project.write("train.log", saved))

    assert terminal.execute("explain " + project.write("train.log.gz", gzip.compress(saved))).stdout == plain.stdout
    assert terminal.execute("explain", stdin=saved).stdout == plain.stdout
    assert terminal.transcript == snapshot


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_notebook(project, terminal, snapshot, encoding):
    cell = {"cell_type": "code", "source": ["!python fit.py"], "outputs": [{"text": LOG.splitlines(keepends=True)}]}
    saved = ENCODINGS[encoding](json.dumps({"cells": [cell]}, ensure_ascii=False, indent=1))
    terminal.run("explain " + project.write("train.ipynb", saved))
    assert terminal.transcript == snapshot
