"""The rules that the runtime's own code keeps."""

import ast
import json
import pickle
import sys
import traceback

import pytest
import torch
import torch.nn.functional as F
from conftest import ROOT
from strict import strict_guard  # noqa: F401

import inbounds
from inbounds._runtime import record, swallowed

RUNTIME = ROOT / "python/inbounds/_runtime"
FILES = sorted(path.relative_to(RUNTIME) for path in RUNTIME.rglob("*.py"))


def nodes(file):
    return list(ast.walk(ast.parse((RUNTIME / file).read_text(), feature_version=(3, 7))))


def imports(file):
    """Each as a dotted name, in which the runtime's own folder is `runtime`."""
    for node in nodes(file):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = ["runtime", *file.parts][: -node.level] or ["outside"]
            start = [*package, node.module] if node.level else [node.module]
            yield from (".".join(filter(None, [*start, alias.name])) for alias in node.names)


def hides_an_exception(node):
    if isinstance(node, (ast.Name, ast.Attribute)):
        return name_of(node) == "suppress"
    if not isinstance(node, ast.ExceptHandler):
        return False

    is_blanket = node.type is None or {"Exception", "BaseException"} & set(map(name_of, ast.walk(node.type)))
    first, last = node.body[0], node.body[-1]
    is_counted = isinstance(first, ast.Expr) and name_of(getattr(first.value, "func", None)) == "swallow"
    return bool(is_blanket) and not is_counted and not isinstance(last, ast.Raise)


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def test_no_exception_is_swallowed_uncounted():
    assert [f"{file}:{node.lineno}" for file in FILES for node in nodes(file) if hides_an_exception(node)] == []


@pytest.mark.parametrize(
    "code",
    [
        "try: f()\nexcept: pass",
        "try: f()\nexcept (OSError, Exception): log()",
        "with contextlib.suppress(Exception): f()",
    ],
)
def test_a_hidden_exception_would_be_noticed(code):
    assert any(map(hides_an_exception, ast.walk(ast.parse(code))))


@pytest.mark.skipif(sys.version_info < (3, 10), reason="this Python does not list its standard library")
def test_the_runtime_imports_only_itself_the_standard_library_and_torch():
    packages = {name.split(".")[0] for file in FILES for name in imports(file)}
    assert packages - sys.stdlib_module_names == {"runtime", "torch"}


@pytest.mark.parametrize(
    "folder, allowed",
    [
        ("ops", set()),
        ("hooks", {"imports", "ops", "patch", "record", "swallowed"}),
        ("samples", {"imports", "ops", "patch", "record", "stack", "swallowed"}),
        ("evidence", {"callers", "facts", "ops", "patch", "samples", "stack", "swallowed"}),
    ],
)
def test_a_folder_keeps_to_its_job(folder, allowed):
    names = [name.split(".") for file in FILES if file.parts[0] == folder for name in imports(file)]
    assert {name[1] for name in names if name[0] == "runtime"} == {folder, *allowed}


def test_only_the_record_writes_json():
    writers = [file for file in FILES if "json.dump" in (RUNTIME / file).read_text()]
    assert list(map(str, writers)) == ["record.py"]


def test_a_broken_check_is_counted_and_lets_the_op_run(monkeypatch):
    monkeypatch.delenv(swallowed.STRICT)
    monkeypatch.setattr(swallowed, "counts", {})
    monkeypatch.setattr("inbounds._runtime.ops.bounds.ask", lambda *asked: 1 / 0)
    with pytest.warns(RuntimeWarning, match="a check could not run") as caught, inbounds.guard():
        swallowed.counts.clear()
        for _ in range(3):
            assert F.one_hot(torch.tensor([1]), 2).tolist() == [[0, 1]]
    assert (swallowed.counts, len(caught)) == ({"check an op": 3}, 1)


def test_a_broken_check_raises_under_test_and_is_otherwise_counted_in_the_report(project):
    script = """
    import sys, torch
    bounds = sys.modules["_inbounds_guard.ops.bounds"]
    for failure, calls in [(lambda *_: 1 / 0, 150), (lambda *_: torch.empty(1 << 60, dtype=torch.uint8), 2)]:
        bounds.ask = failure
        for _ in range(calls):
            torch.poisson(torch.ones(1))
    """
    line = ["run", "--report", "report.json", "--", sys.executable, project.write("train.py", script)]
    assert "ZeroDivisionError" in project.run(*line).stderr

    process = project.run(*line, env={swallowed.STRICT: ""})
    assert process.returncode == 0
    assert process.stderr.startswith(
        "inbounds: 152 checks could not run: 2 for lack of memory and 150 for an error in the check; "
        "the checks that ran found nothing"
    )
    assert json.loads(project.read("report.json"))["unchecked"] == {"out_of_memory": 2, "graph_replay": 0, "error": 150}


def test_the_binary_carries_the_whole_folder_and_nothing_else(project):
    code = (
        "import _inbounds_guard, pathlib; root = pathlib.Path(_inbounds_guard.__file__).parent;"
        "print(*(path.relative_to(root) for path in root.rglob('*.*')))"
    )
    unpacked = project.run("run", "--", sys.executable, "-B", "-c", code).stdout.split()
    assert sorted([*unpacked, "startup.py"]) == sorted(map(str, FILES))


def test_an_error_keeps_its_released_name_and_pickles_whole():
    with pytest.raises(inbounds.OutOfBoundsError) as caught, inbounds.guard():
        for ids in torch.utils.data.DataLoader([0, 5], batch_size=2):
            F.embedding(ids, torch.ones(2, 2))
    error = caught.value
    printed = traceback.format_exception_only(type(error), error)[0]
    assert printed.startswith("inbounds._guard.errors.OutOfBoundsError: id 5")

    # Once Dask is imported, a pickle also holds the traceback, with the paths of its frames.
    error.__traceback__ = error.__context__ = None
    stored = pickle.dumps(error)
    assert b"_runtime" not in stored.replace(b"test_guard_runtime", b"")
    copy = pickle.loads(stored)
    assert (str(copy), vars(copy)) == (str(error), vars(error))
    assert record.attached(copy).attribution.sample == copy.sample == inbounds.Sample(1, None, "content")
