"""Runs a script inside `inbounds.guard()`, in this process, so that many cases share one import of torch."""

import linecache
import runpy
import sys
import textwrap

import pytest

import inbounds

IMPORTS = """\
import numpy as np, torch, torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
torch.manual_seed(0)
"""


class Script:
    def __init__(self, project):
        self.project = project

    def run(self, text):
        self.project.write("train.py", IMPORTS + textwrap.dedent(text))
        linecache.clearcache()
        with inbounds.guard():
            return runpy.run_path(str(self.project.path("train.py")), run_name="__main__")

    def fault(self, text):
        with pytest.raises(inbounds.OutOfBoundsError) as caught:
            self.run(text)
        return caught.value

    def line_of(self, words):
        (line,) = [n for n, text in enumerate(self.project.read("train.py").splitlines(), 1) if words in text]
        return line


@pytest.fixture
def script(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(sys, "argv", ["train.py"])
    return Script(project)
