"""Compares `inbounds check` with the real frameworks on generated projects."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import score, stock
from .frameworks import ALL

TESTS = Path(__file__).resolve().parent.parent
HOME = Path(os.environ["AGREEMENT_HOME"]).absolute()
BINARY = Path(os.environ.get("INBOUNDS_BINARY") or TESTS.parent / "target/debug/inbounds").absolute()
SAMPLE = 15


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/agreement", description=__doc__)
    add = parser.add_argument
    add("-n", "--projects", type=int, help=f"how many, shared among the frameworks (default: {SAMPLE} of each)")
    add("-f", "--framework", action="append", choices=ALL, help="only this one; may be repeated")
    add("-s", "--seed", type=int, default=0, help="each framework's first seed (default: 0)")
    add("-j", "--jobs", type=int, default=min(os.cpu_count(), 4), help="how many frameworks to run at once")
    add("-v", "--verbose", action="store_true", help="also print and keep each project whose verdict is unknown")
    add("--stock", action="store_true", help="check the configs that the frameworks ship, in place of projects")
    add("--model-types", action="store_true", help="measure every Transformers type against the table of positions")
    add("--cache", default=os.environ.get("AGREEMENT_CACHE"), help="a folder that remembers the frameworks' verdicts")

    arguments = parser.parse_args()
    if arguments.jobs < 1 or (arguments.projects is not None and arguments.projects < 1):
        parser.error("--projects and --jobs must be at least 1")
    if arguments.stock and set(arguments.framework or []) - set(stock.CONFIGS):
        parser.error(f"only these frameworks ship configs: {', '.join(stock.CONFIGS)}")
    return arguments


def environment(name, folder):
    """The Python that has this framework, and its variables. `check` sees the same installation as the oracle."""
    prefix = HOME / ALL[name]
    python = prefix / "bin/python" if ALL[name] != "packages" else Path(sys.executable)

    variables = {
        **os.environ,
        "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{TESTS}{os.pathsep}{prefix}/lib/python3/site-packages",
        "PYTHONHASHSEED": "0",
        "VIRTUAL_ENV": str(prefix),
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "AGREEMENT_SCRATCH": str(folder / f"{name}.scratch"),
    }
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return python, variables


def run_framework(name, seeds, folder, cache):
    job = {
        "name": name,
        "seeds": list(seeds),
        "binary": str(BINARY),
        "folder": str(folder),
        "cache": cache and os.path.abspath(cache),
    }

    python, variables = environment(name, folder)
    if not python.exists():
        print(f"{name}: {python} is not installed\n")
        return []

    scratch = Path(variables["AGREEMENT_SCRATCH"])
    scratch.mkdir()
    log = folder / f"{name}.log"
    with log.open("w") as errors:
        command = [python, "-m", "agreement.worker", json.dumps(job)]
        process = subprocess.run(command, cwd=scratch, env=variables, stdout=subprocess.PIPE, stderr=errors, text=True)
    shutil.rmtree(scratch)

    if process.returncode:
        print(f"{name} stopped:", *log.read_text(errors="replace").splitlines()[-12:], "", sep="\n  ")
    return [json.loads(line) for line in process.stdout.splitlines()]


def run_model_types(folder, *options):
    """Holds the table of position limits against the library, and returns why the run fails."""
    python, variables = environment("transformers", folder)
    command = [python, "-m", "agreement.transformers_table", "--check", *options]

    log = folder / "model-types.log"
    with log.open("w") as errors:
        process = subprocess.run(command, cwd=folder, env=variables, stderr=errors)
    return [f"the table of model types was not confirmed; see {log}"] if process.returncode else []


def run_generated(arguments, folder):
    """Prints each disagreement and the tables, and returns why the run fails."""
    names = list(dict.fromkeys(arguments.framework or ALL))
    total = arguments.projects or SAMPLE * len(names)
    counts = {name: len(range(place, total, len(names))) for place, name in enumerate(names[:total])}

    def run(name):
        return run_framework(name, range(arguments.seed, arguments.seed + counts[name]), folder, arguments.cache)

    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = [result for group in pool.map(run, counts) for result in group]

    for result in results:
        if score.kind(result) == "unknown" and not arguments.verbose:
            shutil.rmtree(result["folder"])
        elif score.kind(result) != "agreed":
            print(score.describe(result), end="\n\n")

    if results:
        print(score.confusion_matrix(results), score.framework_table(results), sep="\n\n")
    return list(score.failures(results, counts))


def main():
    arguments = parse_arguments()
    folder = Path(tempfile.mkdtemp(prefix="agreement-")).resolve()

    if arguments.stock:
        failures = stock.run(arguments.framework or stock.CONFIGS, HOME, BINARY, folder, arguments.jobs)
    elif arguments.model_types:
        failures = run_model_types(folder)
    else:
        failures = run_generated(arguments, folder)
        if not arguments.projects and "transformers" in (arguments.framework or ALL):
            print(flush=True)
            failures += run_model_types(folder, "--sample")

    if failures:
        print("\nFailed:", *failures, sep="\n  ")

    if failures or arguments.verbose:
        print(f"\nThe projects above and the frameworks' logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return 1 if failures else 0


sys.exit(main())
