"""`inbounds run` on real scripts."""

import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time

import pytest
import torch
from conftest import BINARY, coco, rtdetr
from strict import strict_guard  # noqa: F401

from inbounds._runtime.swallowed import STRICT

DATA = """
import sys, torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset, DistributedSampler

class Files(Dataset):
    def __len__(self):
        return 32
    def __getitem__(self, i):
        with open(f"{i}.txt") as file:
            return torch.rand(3), int(file.read())
"""


def run(project, script, *launcher, flags=(), **options):
    for n in range(32):
        project.write(f"{n}.txt", "7" if n == 21 else str(n % 3))
    project.write("train.py", DATA + textwrap.dedent(script))
    process = project.run(
        "run", "--report", "report.json", *flags, "--", *(launcher or [sys.executable, "train.py"]), **options
    )
    return process, json.loads(project.read("report.json"))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_a_fault_is_traced_through_a_worker_to_its_file(project, context):
    script = f"""
    if __name__ == "__main__":
        for x, y in DataLoader(Files(), 4, shuffle=True, num_workers=1, multiprocessing_context="{context}"):
            F.cross_entropy(x, y)
    """
    project.write("job.sh", f"{sys.executable} train.py")
    process, report = run(project, script, "sh", "job.sh")
    (fault,) = report["faults"]
    assert process.returncode == 1
    assert [fault[key] for key in ("path", "line", "value", "bound")] == ["train.py", 15, 7, 3]
    assert fault["sample"] == {"index": 21, "file": "21.txt", "evidence": "content", "line": 1, "excerpt": None}
    assert "index 21, 21.txt:1 (certain" in process.stderr.split("error[")[-1]


def test_two_ranks_name_the_right_sample_last(project):
    script = """
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 3))
    for x, y in DataLoader(Files(), 4, sampler=DistributedSampler(Files(), shuffle=False)):
        F.cross_entropy(model(x), y).backward()
    """
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1"]
    process, report = run(
        project, script, *launcher, f"--master_port={port}", "train.py", env={"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert [(fault["rank"], fault["step"], fault["sample"]["index"]) for fault in report["faults"]] == [(1, 2, 21)]
    assert "index 21" in process.stderr.split("error[")[-1]


def test_a_seeded_run_is_bit_identical(project):
    script = """
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Embedding(8, 4), torch.nn.Dropout(), torch.nn.Linear(4, 8))
    optimizer = torch.optim.Adam(model.parameters())
    for _, y in DataLoader(Files(), 4, shuffle=True, num_workers=1):
        logits = model(y)
        F.cross_entropy(logits, torch.multinomial(logits.softmax(-1), 1)[:, 0]).backward()
        optimizer.step()
    print([parameter.tolist() for parameter in model.parameters()])
    """
    process, report = run(project, script)
    assert (report["guarded"], report["faults"]) == (True, [])
    assert process.stdout == subprocess.check_output([sys.executable, "train.py"], cwd=project.root, text=True)


@pytest.mark.parametrize("ending", ["raise ValueError", "torch.ones(2)[torch.tensor([1])]; sys.exit(3)"])
def test_a_caught_error_is_a_warning_and_no_fault_even_if_the_run_fails_later(project, ending):
    process, report = run(
        project, f"try:\n    torch.ones(2)[torch.tensor([5])]\nexcept IndexError:\n    pass\n{ending}"
    )
    assert process.returncode != 0
    assert report["faults"] == []
    assert [(warning["value"], warning["caught"]) for warning in report["warnings"]] == [(5, True)]
    assert "no out-of-bounds value" not in process.stderr


@pytest.mark.skipif(torch.__version__ >= "2.10", reason="the stand-in device tests this")
def test_on_a_device_an_old_torch_stops_the_op_and_reports_it_once(project):
    script = """
    sys.modules["_inbounds_guard.session"]._devices = lambda *args: {"xla"}
    torch.poisson(torch.tensor([-1.0]))
    """
    process, report = run(project, script)
    assert process.stderr.startswith("inbounds: stopped: rate -1.0")
    assert "OutOfBoundsError" in process.stderr
    assert [fault["value"] for fault in report["faults"]] == [-1]


def test_silent_cases_are_warnings(project):
    process, report = run(
        project, "for _ in range(3): F.binary_cross_entropy_with_logits(torch.ones(1), torch.tensor([255.]))"
    )
    assert (process.returncode, report["faults"], len(report["warnings"])) == (0, [], 1)


def test_input_output_status_and_other_sitecustomize_pass_through(project):
    project.write("site/sitecustomize.py", "print('mine')")
    process = project.run(
        "run", "--", sys.executable, "-c", "print(input()); exit(42)", input="hi\n", env={"PYTHONPATH": "site"}
    )
    assert (process.stdout, process.returncode) == ("mine\nhi\n", 42)
    assert "no process loaded the guard" in process.stderr


def test_signals_reach_the_command_and_its_death_is_ours():
    code = "import time; time.sleep(0.2); print(flush=True); time.sleep(60)"
    with subprocess.Popen([BINARY, "run", "--", sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.stdout.read() == b""
        assert process.wait(30) == -signal.SIGTERM


COUNTS_SIGNALS = """
import signal, sys, time
seen = []
signal.signal(signal.SIGUSR1, lambda *_: seen.append("USR1"))
signal.signal(signal.SIGTERM, lambda *_: seen.append("TERM"))
time.sleep(0.3)
print(flush=True)
for line in sys.stdin:
    for _ in range(2000):
        time.sleep(0 if seen else 0.01)
    time.sleep(0.5)
    got, seen = seen, []
    print(*got, flush=True)
"""


def test_each_signal_arrives_once_whether_sent_to_run_or_to_its_group():
    command = [BINARY, "run", "--no-check", "--", sys.executable, "-c", COUNTS_SIGNALS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        process.stdout.readline()
        for send, name in [(os.killpg, "TERM"), (os.kill, "TERM"), (os.killpg, "USR1")]:
            send(process.pid, getattr(signal, "SIG" + name))
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == name + "\n"


def test_a_killed_run_takes_the_command_its_children_and_the_guard_folder_along(tmp_path):
    command = [BINARY, "run", "--no-check", "--", "sh", "-c", "trap '' TERM; sleep 0.3; (echo; sleep 60); :"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={**os.environ, "TMPDIR": str(tmp_path)}) as process:
        process.stdout.readline()
        assert list(tmp_path.iterdir())
        process.kill()
        # The pipe ends when the last process that holds it does.
        assert process.communicate(timeout=20)[0] == b""

    deadline = time.monotonic() + 20
    while list(tmp_path.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert list(tmp_path.iterdir()) == []


def test_a_fault_whose_record_is_lost_is_not_denied(project):
    script = """
    import resource, signal
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    F.binary_cross_entropy_with_logits(torch.ones(1), torch.tensor([255.]))
    """
    process, _ = run(project, script, env={STRICT: ""})
    assert process.stderr.splitlines()[-1].startswith("inbounds: the record of 1 fault was lost")


def test_an_error_that_ends_a_process_is_a_fault_even_if_its_shell_succeeds(project):
    process, report = run(project, "F.one_hot(torch.tensor([5]), 2)", "sh", "-c", f"{sys.executable} train.py; true")
    assert (process.returncode, len(report["faults"]), report["warnings"]) == (0, 1, [])


def test_a_known_launch_line_is_checked_first(project):
    line = ["--", sys.executable, project.write("go.py", "print('started')"), "-c", rtdetr(project, coco([3]))]
    stopped = project.run("run", *line)
    assert (stopped.returncode, stopped.stdout) == (1, "")
    assert "label-out-of-range" in stopped.stderr
    assert project.run("run", "--force", *line).stdout == "started\n"


def test_a_real_transformers_trainer_names_its_sample(project):
    pytest.importorskip("transformers")
    script = """
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments
    config = BertConfig(vocab_size=20, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    rows = [{"input_ids": [1, n % 9, 25 if n == 13 else 3], "labels": n % 2} for n in range(32)]
    arguments = TrainingArguments("out", per_device_train_batch_size=4, report_to=[], use_cpu=True)
    Trainer(BertForSequenceClassification(config), arguments, train_dataset=rows).train()
    """
    (fault,) = run(project, script, env={"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"})[1]["faults"]
    assert (fault["module"], fault["value"], fault["sample"]["index"]) == ("bert.embeddings.word_embeddings", 25, 13)


def test_a_compiled_model_is_checked_and_keeps_its_checkpoint_keys(project):
    pytest.importorskip("torch._dynamo")
    script = """
    model = torch.compile(torch.nn.Embedding(2, 2), fullgraph=True)
    print(*model.state_dict())
    model(torch.tensor([5]))
    """
    process, report = run(project, script)
    assert (process.stdout, report["faults"][0]["value"]) == ("_orig_mod.weight\n", 5)
