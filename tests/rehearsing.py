"""Rehearses scripts in forks of one process, so that torch is imported once, and reads their records."""

import atexit
import functools
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """\
import random
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import *
torch.manual_seed(0)
random.seed(0)

def labelled(size, classes, bad=None, width=4):
    labels = torch.arange(size) % classes
    for index, value in (bad or {}).items():
        labels[index] = value
    return TensorDataset(torch.rand(size, width), labels)

def step(model, x, y):
    F.cross_entropy(model(x.cuda()), y.cuda()).backward()

"""

# With no waiting on the clock, what a test sees does not depend on how fast the machine is.
SETTINGS = {
    "data.passes.SECONDS_WORTH_SWEEPING": -1,
    "data.passes.SECONDS_BEFORE_SHORTENING": 0,
    "data.passes.SECONDS_OF_REPEATED_EVALUATION": 1e9,
    "data.passes.STEPS_BEFORE_SWEEPING": 0,
    "data.loader.SECONDS_OF_REDRAWS_IN_CASE": 0,
}
IDLE = {"rehearsal.IDLE_STEPS": 30}


class Outcome:
    def __init__(self, folder, code):
        def records(kind):
            return [json.loads(path.read_text()) for path in sorted(folder.glob(f"records/*.{kind}"))]

        self.code = code
        self.log = (folder / "log").read_text()
        self.faults, self.warnings = records("fault"), records("warning")
        (self.progress,) = records("rehearsal") or pytest.fail(self.log)
        self.coverage = [(entry["seen"], entry["samples"], entry["whole"]) for entry in self.progress["coverage"]]

    def ended_well(self):
        assert (self.code, self.progress["error"]) == (0, None), self.log
        return self

    def is_clean(self):
        progress = self.ended_well().progress
        return not self.faults and not progress["gaps"] and all(entry["whole"] for entry in progress["coverage"])

    def bad_samples(self):
        return sorted({sample["index"] for fault in self.ended_well().faults for sample in fault["samples"]})


@functools.lru_cache(maxsize=None)
def _forker():
    env = {**os.environ, "INBOUNDS_TEST_STRICT": "1", "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    env.update(HF_HUB_DISABLE_TELEMETRY="1", CUDA_VISIBLE_DEVICES="")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, __file__], env=env, **pipes)
    atexit.register(process.communicate)
    return process


@pytest.fixture
def rehearse(tmp_path):
    forker = _forker()

    def run(script, **settings):
        (tmp_path / "records").mkdir()
        (tmp_path / "train.py").write_text(PRELUDE + textwrap.dedent(script))
        print(json.dumps([str(tmp_path), {**SETTINGS, **settings}]), file=forker.stdin, flush=True)
        return Outcome(tmp_path, int(forker.stdout.readline()))

    return run


def _rehearse(folder, settings):
    os.chdir(folder)
    log = os.open("log", os.O_WRONLY | os.O_CREAT)
    os.dup2(log, 1)
    os.dup2(log, 2)
    signal.alarm(240)

    try:
        for name, value in settings.items():
            module, _, constant = name.rpartition(".")
            module = importlib.import_module("_runtime.rehearse." + module)
            assert hasattr(module, constant), name
            setattr(module, constant, value)

        importlib.import_module("_runtime.rehearse").start(os.path.abspath("records"))
        runpy.run_path(os.path.abspath("train.py"), run_name="__main__")
    except SystemExit as ending:
        return ending.code
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


def _serve():
    sys.path.append(str(Path(__file__).resolve().parent.parent / "python/inbounds"))
    for module in ("torch._dynamo", "torchvision", "_runtime.rehearse.install"):
        importlib.import_module(module)

    for line in sys.stdin:
        child = os.fork()
        if not child:
            code = _rehearse(*json.loads(line))
            atexit._run_exitfuncs()
            sys.stdout.flush()
            os._exit(code or 0)
        print(os.waitpid(child, 0)[1] >> 8, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
