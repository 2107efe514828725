"""Runs every benchmark and prints the tables of docs/benchmarks.md. Needs numpy and Pillow, on Linux or macOS.

Each peer that is installed (panlabel on the PATH, ultralytics in this Python) runs beside inbounds on the same data.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PILLOW = "import glob, PIL.Image as I\nfor name in glob.glob('masks/*.png'): I.open(name).histogram()"
ULTRALYTICS = """
import glob, os, yaml
from ultralytics.data.dataset import YOLODataset
data = {**yaml.safe_load(open("data.yaml")), "channels": 3}
for split in ("train", "val"):
    labels = YOLODataset(img_path=os.path.abspath(f"images/{split}"), data=data, augment=False).labels
    assert any(len(label["cls"]) for label in labels)
for cache in glob.glob("labels/*.cache"): os.remove(cache)
"""
COCO_PEER = ["panlabel", "validate", "--format", "coco", "train.json"]
# For each kind of data: what inbounds checks, the same with every label bad, and the peers.
CASES = {
    "coco-boxes": ("train.json --num-classes 264", "train.json --num-classes 1", {"panlabel": COCO_PEER}),
    "coco-polygons": ("train.json --num-classes 91", "train.json --num-classes 1", {"panlabel": COCO_PEER}),
    "yolo": (
        "data.yaml",
        "labels --num-classes 1",
        {
            "panlabel": ["panlabel", "validate", "--format", "yolo", "."],
            "ultralytics": [sys.executable, "-c", ULTRALYTICS],
        },
    ),
    "masks": (
        "masks --num-classes 150 --ignore-index 255",
        "masks --num-classes 1",
        {"PIL": [sys.executable, "-c", PILLOW]},
    ),
}
OTHERS = ["small", "fix", "explain", "guard", "rehearse"]


@dataclass
class Cost:
    seconds: float
    mebibytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.mebibytes:.0f} MiB"


def once(command: list[str], folder: Path) -> Cost:
    with tempfile.TemporaryDirectory() as settings, tempfile.TemporaryFile("w+") as output:
        offline = {**os.environ, "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": settings}
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=offline, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode not in (0, 1) or "Traceback" in text:
        sys.exit(f"{command[0]} failed in {folder}:\n{text[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), text)


def median(command: list[str], folder: Path, runs: int) -> Cost:
    costs = [once(command, folder) for _ in range(runs)]
    seconds = statistics.median(cost.seconds for cost in costs)
    return Cost(seconds, max(cost.mebibytes for cost in costs), costs[0].output)


def check(binary: str, arguments: str, folder: Path) -> Cost:
    """Times a check, after one that fills the page cache and shows that the planted fault is found."""
    command = [binary, "check", "--format", "json", *arguments.split()]
    if json.loads(once(command, folder).output)["verdict"] not in ("crash", "silent-error"):
        sys.exit(f"the planted fault in {folder} was not found")
    return median(command, folder, 5)


def dataset(root: Path, kind: str, scale: str) -> Path:
    folder, partial = root / f"{kind}-{scale}", root / "partial"
    if not folder.exists():
        shutil.rmtree(partial, ignore_errors=True)
        command = [sys.executable, str(HERE / "make_data.py"), kind, str(partial), "--scale", scale, "--listed"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        partial.rename(folder)
    return folder


def time_fix(binary: str, folder: Path) -> None:
    """Rewrites every label of the largest file, and takes that back."""
    changes = [f"--map={old}={(old + 1) % 264}" for old in range(265)]
    copy = once(["cp", "train.json", "copy.json"], folder)
    (folder / "copy.json").unlink()
    cost = once([binary, "fix", "train.json", "--num-classes=264", "--apply", *changes], folder)
    if "Applied" not in cost.output:
        sys.exit(f"the repair was not made:\n{cost.output}")
    once([binary, "fix", "--undo"], folder)
    print(f"fix --apply on coco-boxes: {cost}; cp: {copy.seconds:.1f} s", flush=True)


def time_explain(binary: str, root: Path) -> None:
    """Explains a log of 1 GB whose last line is the assertion."""
    with tempfile.NamedTemporaryFile("w", dir=root) as log:
        block = "".join(f"Epoch: [3] [{step}/9999] lr: 0.0001 loss: 1.{step}\n" for step in range(20_000))
        log.writelines([block] * (10**9 // len(block)))
        log.write("Loss.cu:250: block: [0,0,0], thread: [3,0,0] Assertion `t >= 0 && t < n_classes` failed.\n")
        log.flush()
        cost, peer = (
            median([*command, log.name], root, 3) for command in ([binary, "explain"], ["grep", "-c", "Assert"])
        )
    print(f"explain on a 1 GB log: {cost}; grep: {peer.seconds:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"some of {', '.join(CASES)}, {', '.join(OTHERS)}")
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where the generated data is kept")
    parser.add_argument("--binary", default=HERE.parent / "target/release/inbounds")
    parser.add_argument("--peer-runs", type=int, default=1)
    args = parser.parse_args()
    args.data = args.data.resolve()
    args.data.mkdir(parents=True, exist_ok=True)
    binary, kinds = str(Path(args.binary).resolve()), args.kinds or [*CASES, *OTHERS]
    print("| Data | A tenth | Full size | Every label bad | Peers at full size |\n|---|---|---|---|---|")
    for kind in filter(CASES.__contains__, kinds):
        arguments, all_bad, peers = CASES[kind]
        tenth, full = (dataset(args.data, kind, scale) for scale in ("0.1", "1"))
        costs = [check(binary, arguments, tenth), check(binary, arguments, full), check(binary, all_bad, full)]
        theirs = {
            name: median(command, full, args.peer_runs)
            for name, command in peers.items()
            if shutil.which(name) or importlib.util.find_spec(name)
        }
        ratios = [f"{name} {cost}: **{cost.seconds / costs[1].seconds:.1f}x**" for name, cost in theirs.items()]
        print("|", " | ".join([kind, *map(str, costs), "; ".join(ratios) or "not installed"]), "|", flush=True)
    if "small" in kinds:
        print(f"\nexamples/rtdetr: {check(binary, 'examples/rtdetr', HERE.parent).seconds * 1000:.0f} ms", flush=True)
    if "fix" in kinds:
        time_fix(binary, dataset(args.data, "coco-boxes", "1"))
    if "explain" in kinds:
        time_explain(binary, args.data)
    if "guard" in kinds:
        subprocess.run([sys.executable, str(HERE / "guard_overhead.py")], check=True)
        subprocess.run([sys.executable, str(HERE / "guard_waits.py")], check=True)
    if "rehearse" in kinds:
        subprocess.run([sys.executable, str(HERE / "rehearse.py"), "--binary", binary], check=True)


if __name__ == "__main__":
    main()
