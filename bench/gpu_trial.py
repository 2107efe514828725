"""Puts what the guard assumes about a GPU to the test, tries `inbounds run` there, and measures the overhead.

Needs torch 2.10 or later, the `inbounds` package and Linux. A failed assert ruins its process, so each case runs in a
fork, made before this process has touched the device. The exit code is 1 if any verdict is in capitals.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Callable

# Both keep forks usable.
os.environ.update(PYTORCH_NVML_BASED_CUDA_CHECK="1", TORCHINDUCTOR_COMPILE_THREADS="1")

import torch
from torch import nn

import inbounds

HERE = Path(__file__).resolve().parent
SECONDS_FOR_A_CASE = 180

# The width, the layers, the rows, and the lookups in each layer. The last is like a detector or a mixture of experts.
STEPS = {"launches": (64, 4, 8, 0), "arithmetic": (1024, 12, 64, 0), "lookups": (512, 8, 32, 8)}

# It skips a batch that fails, as if memory had run out, and must be able to go on.
TRAINING = """\
import sys, torch
device = sys.argv[1]
if device == "standin":
    import standin

labels = torch.arange(64) % 3
labels[37] = 3
model = torch.nn.Linear(4, 3).to(device)
data = torch.utils.data.TensorDataset(torch.rand(64, 4), labels)
for x, y in torch.utils.data.DataLoader(data, 8, num_workers=1, pin_memory=True):
    try:
        loss = torch.nn.functional.cross_entropy(model(x.to(device)), y.to(device))
    except RuntimeError:
        print("skipped", file=sys.stderr, flush=True)
        continue
    loss.backward()
    print(loss.item())
"""


def in_a_fork(call: Callable[[], Any]) -> Any:
    def work(answer: Connection) -> None:
        # An assert prints a line for each thread that fails it, to either stream.
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)

        try:
            answer.send(call())
        except Exception as error:
            answer.send(("died", repr(error)))

    reader, writer = get_context("fork").Pipe(duplex=False)
    process = get_context("fork").Process(target=work, args=(writer,))
    process.start()
    writer.close()
    try:
        return reader.recv() if reader.poll(SECONDS_FOR_A_CASE) else ("timeout", "")
    except EOFError:
        return ("ruined", "the process was aborted")
    finally:
        process.kill()
        process.join()


def outcome(cases: Any, name: str, *, guarded: bool) -> tuple[str, str]:
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            with inbounds.guard() if guarded else nullcontext():
                value = cases.CASES[name]()
            result = ("ran", f"{value.detach().cpu().double().sum():.6g}" if torch.is_tensor(value) else str(value))
        except inbounds.OutOfBoundsError as error:
            result = ("stopped", f"{error.value} at line {error.line}")
        except cases.NotHere:
            return ("skipped", "")
        except Exception as error:
            result = ("raised", str(error).split("\n")[0])

    try:
        getattr(torch, cases.DEVICE).synchronize()
    except RuntimeError as error:
        return ("ruined", str(error).split("\n")[0])
    return result


def verdict(cases: Any, name: str, plain: tuple[str, str], guarded: tuple[str, str]) -> str:
    kinds = {plain[0], guarded[0]}
    if kinds == {"skipped"}:
        return "skipped"
    if kinds & {"skipped", "timeout", "died"}:
        return "UNSETTLED"

    if name in cases.UNCHECKED:
        return "unchecked"
    if name in cases.MALFORMED:
        return "agree" if plain == guarded else "CHANGED"
    if plain[0] == "ran" and name not in cases.SILENTLY_WRONG:
        return "agree" if plain == guarded else "FALSE ALARM" if guarded[0] == "stopped" else "CHANGED"

    # An error on the host leaves the device usable, so either one will do.
    return "agree" if guarded[0] == "stopped" or (plain == guarded and plain[0] == "raised") else "MISSED"


def try_case(name: str) -> dict[str, Any]:
    cases = import_module("trial_cases")
    plain, guarded = (in_a_fork(partial(outcome, cases, name, guarded=guarded)) for guarded in (False, True))
    return {"verdict": verdict(cases, name, plain, guarded), "plain": plain, "guard": guarded}


def overhead(name: str, device: str) -> dict[str, float]:
    is_real = device == "cuda"
    width, layers, rows, lookups = STEPS[name] if is_real else (16, 1, 2, STEPS[name][3])
    table = nn.Embedding(1000, width).to(device)
    blocks = nn.ModuleList(nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True) for _ in range(layers))
    optimizer = torch.optim.SGD([*table.parameters(), *blocks.to(device).parameters()], 1e-4)
    tokens, order = torch.randint(1000, (rows, 256 if is_real else 8)).to(device), torch.randperm(rows).to(device)

    def milliseconds(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            # Every index is a new tensor, so that the guard must read it.
            ids = tokens.clone()
            with torch.autocast(device, torch.bfloat16, enabled=is_real):
                x = table(ids)
                for block in blocks:
                    x = block(x)
                    for _ in range(lookups):
                        x = x[order.clone()]
                loss = nn.functional.cross_entropy((x @ table.weight.T).flatten(0, 1), ids.flatten())

            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

        getattr(torch, device).synchronize()
        return (time.perf_counter() - start) * 1000 / steps

    times: dict[bool, list[float]] = {False: [], True: []}
    for guarded in [False, True, True, False] * (3 if is_real else 1):
        with inbounds.guard() if guarded else nullcontext():
            milliseconds(2)
            times[guarded].append(milliseconds(10 if is_real else 1))

    plain, under_guard = statistics.median(times[False]), statistics.median(times[True])
    return {"milliseconds": round(plain, 2), "ratio": round(under_guard / plain, 2)}


def try_run(command: list[str], device: str) -> dict[str, bool]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(TRAINING)
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        search_path = os.pathsep.join([str(HERE), *map(os.path.abspath, inherited)])
        process = subprocess.run(
            [*command, "run", "--no-check", "--report", "report.json", "--", sys.executable, "train.py", device],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": search_path},
            capture_output=True,
            text=True,
            timeout=SECONDS_FOR_A_CASE,
        )
        report = Path(folder, "report.json")
        faults = json.loads(report.read_text())["faults"] if report.exists() else []

    named = [(fault["line"], fault["value"], (fault["sample"] or {}).get("index")) for fault in faults]
    return {
        "names the line, value and sample": named == [(12, 3, 37)],
        "prints the fault at once": "does not fit" in process.stderr.partition("skipped")[0],
        "leaves the device usable": process.returncode == 0 and len(process.stdout.split()) == 7,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "standin"], default="cuda")
    parser.add_argument("--only", default="", metavar="WORD", help="part of a case's name, or overhead, or run")
    parser.add_argument("--binary", type=Path, help="the inbounds command; by default, this Python's")
    parser.add_argument("--jobs", type=int, default=min(8, os.cpu_count() or 1), help="cases to try at once")
    parser.add_argument("--json", type=Path, help="also write the results here")
    options = parser.parse_args()

    if options.device == "standin":
        import_module("standin")
    elif not torch.cuda.is_available():
        parser.error("this Python sees no GPU; --device standin tries the trial itself without one")

    os.environ["INBOUNDS_TRIAL_DEVICE"] = options.device
    cases = import_module("trial_cases")
    # Imported once here, and not in every fork.
    import_module("torch._dynamo")

    hardware = in_a_fork(torch.cuda.get_device_name) if options.device == "cuda" else "the stand-in device"
    report: dict[str, Any] = {"torch": torch.__version__, "hardware": hardware, "cases": {}, "overhead": {}, "run": {}}
    print(f"torch {torch.__version__} on {hardware}", flush=True)

    names = [name for name in cases.CASES if options.only in name]
    with ProcessPoolExecutor(options.jobs, get_context("fork")) as pool:
        for name, result in zip(names, pool.map(try_case, names)):
            report["cases"][name] = result
            plain, guarded = " ".join(result["plain"]), " ".join(result["guard"])
            print(f"{result['verdict']:12}{name:33}{plain[:44]:46}{guarded[:44]}", flush=True)

    if options.only in "run":
        command = [str(options.binary.resolve())] if options.binary else [sys.executable, "-m", "inbounds"]
        report["run"] = try_run(command, options.device)
        for claim, holds in report["run"].items():
            print(f"{'agree' if holds else 'BROKEN':12}inbounds run {claim}", flush=True)

    for name in STEPS if options.only in "overhead" else ():
        report["overhead"][name] = in_a_fork(partial(overhead, name, options.device))
        print(f"overhead of a step bound by {name}: {report['overhead'][name]}", flush=True)

    if options.json:
        options.json.write_text(json.dumps(report, indent=1) + "\n")

    has_failed = any(case["verdict"].isupper() for case in report["cases"].values())
    is_unmeasured = any(not isinstance(result, dict) for result in report["overhead"].values())
    return int(has_failed or is_unmeasured or not all(report["run"].values()))


if __name__ == "__main__":
    sys.exit(main())
