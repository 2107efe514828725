import pickle
import subprocess
import sys

import pytest
from conftest import ROOT

import inbounds

EXAMPLE = ROOT / "examples/rtdetr"


def test_check_gives_typed_results():
    report = inbounds.check(EXAMPLE)
    assert (report.verdict, report.framework, report.num_classes) == ("crash", "rtdetr", 3)
    assert report.findings[0].values == (3,)
    assert report.findings[0].locations[0].path.endswith("train.json")
    assert "class id 3 does not fit" in str(report)
    assert pickle.loads(pickle.dumps(report)) == report
    assert inbounds.check(EXAMPLE, set={"num_classes": 4}).verdict == "clean"


def test_bad_arguments_raise():
    with pytest.raises(ValueError, match="nonesuch"):
        inbounds.check(framework="nonesuch")


def test_importing_brings_in_neither_torch_nor_numpy():
    code = "import sys, inbounds; sys.exit('torch' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_package_has_the_command():
    process = subprocess.run([sys.executable, "-m", "inbounds", "check", EXAMPLE], capture_output=True, text=True)
    assert process.returncode == 1
    assert "crash" in process.stdout


def test_explain_gives_typed_results():
    explanation = inbounds.explain(text="IndexError: Target 3 is out of bounds.", project=EXAMPLE)
    assert (explanation.family, explanation.value, explanation.findings[0].values) == ("class-target", 3, (3,))
    assert explanation.causes[0].command.startswith("inbounds ")


@pytest.mark.parametrize(
    "module, name", [("_results", "Report"), ("_guard.errors", "Sample"), ("_distribute", "scan_part")]
)
def test_a_pickle_of_an_earlier_release_opens_in_a_fresh_process(module, name):
    stored = f"cinbounds.{module}\n{name}\n.".encode()
    code = f"import pickle; item = pickle.loads({stored!r}); print(item.__module__, item.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"inbounds.{module} {name}\n"


def test_fix_previews_applies_and_undoes(project, monkeypatch):
    monkeypatch.chdir(project.root)
    name = project.write("train.csv", "label\n0\n1\n9\n")
    request = {"num_classes": 3, "map": {9: 2}}

    preview = inbounds.fix(name, **request)
    assert (preview.outcome, preview.files, preview.findings[0].values) == ("previewed", (name,), (9,))

    applied = inbounds.fix(name, apply=True, **request)
    assert (applied.verdict, applied.repairs) == ("clean", ("change 9 to 2 in every split",))
    assert '"train",9,2' in project.read(applied.mapping)

    assert (inbounds.fix(name, undo=True).outcome, project.read(name)) == ("undone", "label\n0\n1\n9\n")
    with pytest.raises(RuntimeError, match="no fix to undo"):
        inbounds.fix(name, undo=True)
