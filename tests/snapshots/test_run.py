"""`run`: what it prints around the user's command, and its report. Few cases, since each imports torch."""

import json
import re
import sys
from pathlib import Path

import pytest
from conftest import coco, rtdetr

from .projects import by_lines
from .terminal import folded

# The script hides its own traceback, which differs between versions of Python and torch.
TRAINING = """\
import os, sys, torch
from torch.utils.data import DataLoader, Dataset

os.dup2(os.open(os.devnull, os.O_WRONLY), 2)

class Files(Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, index):
        with open(f"{index}.txt") as file:
            return torch.zeros(3), int(file.read())

for logits, labels in DataLoader(Files(), batch_size=2):
    torch.nn.functional.cross_entropy(logits, labels)
print("trained")
"""


def run(terminal, arguments):
    report = terminal.project.path("report.json")
    terminal.run(f"run --report report.json {arguments}", env={"PATH": str(Path(sys.executable).parent)})
    terminal.entries.append("$ cat report.json\n" + folded(json.loads(report.read_text())))
    return re.sub(r"\(\w+ hooks\)", "(<kind> hooks)", terminal.transcript)


@pytest.mark.parametrize("last_label", [2, 7], ids=["healthy", "fault"])
def test_training(project, terminal, snapshot, last_label):
    for index, label in enumerate([0, 1, 2, last_label]):
        project.write(f"{index}.txt", str(label))
    project.write("train.py", TRAINING)
    assert run(terminal, "-- python train.py") == snapshot


def test_no_guard_is_loaded(project, terminal, snapshot):
    project.write("train.py", "print('no torch here')\nraise SystemExit(3)\n")
    assert run(terminal, "-- python train.py") == snapshot


@pytest.mark.parametrize("flag", ["", "--force ", "--no-check "], ids=["refused", "forced", "unchecked"])
def test_a_launch_that_would_crash(project, terminal, snapshot, flag):
    config = rtdetr(project, by_lines(coco([1, 2, 3])))
    project.write("train.py", "print('started')\n")
    assert run(terminal, f"{flag}-- python train.py -c {config}") == snapshot


def test_what_cannot_start(terminal, snapshot):
    terminal.run("run -- no-such-program")
    terminal.run("run --report gone/report.json -- no-such-program")
    assert terminal.transcript == snapshot
