"""`fix`: previews, repairs, undoing and refusals."""

import os
import re

import numpy as np
import pytest
from conftest import coco, rtdetr, timesformer
from PIL import Image

from . import projects
from .projects import annotations, boxes, by_lines, masks, table


def label_files(project):
    for name in "ab":
        project.write(f"labels/{name}.txt", boxes(1, 2))
    return "labels --num-classes 2"


def test_preview_apply_and_undo(project, terminal, snapshot):
    arguments = table(project, [1, 2, 3])
    terminal.run(f"fix {arguments}")
    terminal.run(f"fix {arguments} --apply")
    for name in ["train.csv", ".inbounds/fixes/000001/mapping.csv", ".inbounds/fixes/000001/journal.json"]:
        terminal.show(name)

    terminal.run(f"fix {arguments} --apply")
    terminal.run("fix --undo")
    terminal.show("train.csv")
    terminal.run("fix --undo")
    assert re.sub(r'"made":\d+', '"made":0', terminal.transcript) == snapshot


@pytest.mark.parametrize("strategy", ["raise", "shift", "compact", "drop", "correct"])
def test_strategy(project, terminal, snapshot, strategy):
    labels = [0, 4, 17] if strategy == "compact" else [1, 2, 3]
    config = rtdetr(project, by_lines(coco(labels)))
    before = project.snapshot()
    terminal.run(f"fix {config} --strategy {strategy}")
    terminal.run(f"fix {config} --strategy {strategy} --apply")

    for name, state in sorted(project.snapshot().items()):
        if state != before[name]:
            terminal.show(name)
    assert terminal.transcript == snapshot


def test_map(project, terminal, snapshot):
    arguments = table(project, [0, 1, 2, 99, -1])
    for flags in ["", "--map 99=1 --map 99=2", "--map 42=0", "--map 99=2"]:
        terminal.run(f"fix {arguments} {flags}".strip())
    for _ in range(2):
        terminal.run(f"fix {arguments} --map 99=2 --map -1=0 --apply")
    terminal.show("train.csv")
    assert terminal.transcript == snapshot


def test_map_of_a_mask(project, terminal, snapshot):
    terminal.run(f"fix {masks(project, [[0, 255]], classes=2)} --map 255=1 --apply")
    assert terminal.transcript == snapshot


def test_map_of_colours(project, terminal, snapshot):
    arguments = masks(project, [[[0, 0, 0], [128, 0, 0], [0, 128, 0]]])
    terminal.run(f"fix {arguments}")
    terminal.run(f"fix {arguments} --map '#800000=1' --apply")
    terminal.run(f"fix {arguments} --map '#800000=1' --map '#008000=2' --apply")
    assert terminal.transcript == snapshot


def test_output(project, terminal, snapshot):
    arguments = label_files(project)
    terminal.run(f"fix {arguments} --output copies")
    terminal.show("copies/labels/a.txt")
    terminal.show("labels/a.txt")
    terminal.run(f"fix {arguments} --output copies")
    assert terminal.transcript == snapshot


def test_rows_are_tidied_along_with_a_shift(project, terminal, snapshot):
    config = timesformer(project, "\ufeffpath label\na.mp4 1\n\nb.mp4 6.0\n")
    terminal.run(f"fix {config} --apply")
    terminal.show("data/train.csv")
    assert terminal.transcript == snapshot


def test_one_repair_uncovers_another(project, terminal, snapshot):
    config = projects.mmdet(project, {1: "hat", 2: "vest"}, names="('hat', 'Vest')", classes=1)
    terminal.run(f"fix {config} --apply")
    terminal.show(config)
    assert terminal.transcript == snapshot


def test_links(project, terminal, snapshot):
    arguments = label_files(project)
    project.path("labels/link.txt").symlink_to("a.txt")
    os.link(project.path("labels/b.txt"), project.path("elsewhere.txt"))
    terminal.run(f"fix {arguments} --apply")
    assert terminal.transcript == snapshot


def test_an_interrupted_fix_is_rolled_back(project, terminal, snapshot):
    arguments = label_files(project)
    terminal.execute(f"fix {arguments} --apply")
    project.write(".inbounds/unfinished", "000001")
    terminal.run(f"fix {arguments}")
    assert terminal.transcript == snapshot


def test_refuses_a_read_only_file(project, terminal, snapshot):
    arguments = label_files(project)
    project.path("labels/b.txt").chmod(0o444)
    terminal.run(f"fix {arguments} --apply")
    assert terminal.transcript == snapshot


def test_refuses_to_undo_later_work(project, terminal, snapshot):
    terminal.execute(f"fix {label_files(project)} --apply")
    project.write("labels/b.txt", boxes(0))
    terminal.run("fix --undo")
    assert terminal.transcript == snapshot


def test_refuses_while_a_split_is_unread(project, terminal, snapshot):
    config = rtdetr(project, by_lines(coco([1, 2, 3])), "{")
    terminal.run(f"fix {config} --strategy shift --apply")
    assert terminal.transcript == snapshot


def test_map_of_an_array(project, terminal, snapshot):
    np.save(project.path("labels.npy"), np.array([0, 1, 9], np.int64))
    terminal.run("fix labels.npy --num-classes 3 --map 9=2 --apply")
    assert terminal.transcript == snapshot


def test_other_files_with_the_same_ids(project, terminal, snapshot):
    arguments = table(project, [1, 2, 3])
    project.write("test.csv", "label\n2\n")
    project.write("extra.csv", "label\n3\n")
    terminal.run(f"fix {arguments}")
    terminal.run(f"fix {arguments} --apply")
    terminal.json("fix", f"{arguments} --leave extra.csv --apply")
    assert terminal.transcript == snapshot


def test_raw_cityscapes_ids_need_their_whole_table(project, terminal, snapshot):
    name = project.image("gtFine/a_gtFine_labelIds.png", [[0, 7, 8, 21, 33]])
    arguments = "gtFine --num-classes 19 --ignore-index 255"
    terminal.run(f"fix {arguments} --map 21=8 --map 33=18 --apply")

    command = terminal.json("check", arguments)["findings"][0]["fix"]
    assert terminal.execute(command.removeprefix("inbounds ") + " --apply").returncode == 0
    assert np.array(Image.open(project.path(name))).tolist() == [[255, 0, 1, 8, 18]]
    assert terminal.transcript == snapshot


def test_refuses_a_strategy_that_does_not_apply(project, terminal, snapshot):
    terminal.run(f"fix {annotations(project, [0, 1, 2, 3])} --strategy shift --apply")
    assert terminal.transcript == snapshot
