"""The guard on the stand-in device, which stays registered for good, and so needs processes of its own."""

import json
import os
import subprocess
import sys

import pytest
import torch
from conftest import ROOT
from strict import strict_guard  # noqa: F401

pytestmark = pytest.mark.skipif(torch.__version__ < "2.10", reason="this torch has no backends in Python")

SEARCH_PATH = os.pathsep.join(filter(None, [str(ROOT / "bench"), os.environ.get("PYTHONPATH")]))
ENVIRONMENT = {"PYTHONPATH": SEARCH_PATH, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}


def test_the_cases_in_the_device_folder():
    files = sorted(map(str, (ROOT / "tests/device").glob("on_*.py")))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    process = subprocess.run(command, env={**os.environ, **ENVIRONMENT}, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


def test_a_run_speaks_at_once_and_counts_what_it_could_not_check(project):
    script = """
    import sys, torch, standin
    import torch.nn.functional as F

    def loss(label):
        return F.cross_entropy(torch.ones(1, 3).to(standin.DEVICE), torch.tensor([label]).to(standin.DEVICE))

    try:
        loss(3)
    except RuntimeError:
        print("skipped the batch", file=sys.stderr, flush=True)
    print(round(loss(2).item(), 2))

    # There is no CUDA here, so what the guard has wrapped is replaced.
    for name in ("capture_begin", "capture_end", "replay"):
        wrapper = getattr(torch.cuda.CUDAGraph, name)
        next(cell for cell in wrapper.__closure__ if cell.cell_contents is wrapper.__wrapped__).cell_contents = id
    graph = type("Graph", (), {})()
    torch.cuda.CUDAGraph.capture_begin(graph)
    standin.State.capturing = True
    loss(0), loss(1)
    standin.State.capturing = False
    torch.cuda.CUDAGraph.capture_end(graph)
    for _ in range(300):
        torch.cuda.CUDAGraph.replay(graph)

    loss(4)
    """
    line = ["run", "--report", "report.json", "--", sys.executable, project.write("train.py", script)]
    process = project.run(*line, env=ENVIRONMENT)
    report = json.loads(project.read("report.json"))

    before_the_handler, _ = process.stderr.split("skipped the batch")
    assert "inbounds: stopped: class 3 does not fit a loss over 3 classes" in before_the_handler
    assert process.stdout == "1.1\n"
    assert [fault["value"] for fault in report["faults"]] == [3, 4]
    assert report["unchecked"] == {"out_of_memory": 0, "graph_replay": 600, "error": 0}
    assert "inbounds: 600 checks could not run, in replays of CUDA graphs" in process.stderr
