"""What `rehearse` launches, the verdict that it draws from the runtime's records, and its formats."""

import base64
import html
import io
import json
import os
import re
import subprocess
import sys

import pytest

# Leaves the records that the runtime would, so that each way of ending is tested without importing torch.
RECORDER = """
import json, os, sys

RECORDS = os.path.join(os.environ["PYTHONPATH"].split(os.pathsep)[0], "records")

def record(name, content):
    with open(os.path.join(RECORDS, name), "w") as file:
        json.dump(content, file)

def process(name="a", seen=10, **changes):
    loader = {"path": os.path.abspath("train.py"), "line": 1, "samples": 10, "seen": seen}
    loader.update(whole=seen == 10, read=seen > 0)
    record("rehearsal.guarded", "")
    record(name + ".rehearsal", {"steps": 5, "coverage": [loader], "ending": "finished", **changes})

def fault(name, samples, path=os.path.abspath("train.py"), **facts):
    values = sorted({sample["value"] for sample in samples})
    bad = [[value, sum(sample["value"] == value for sample in samples)] for value in values]
    record(name + ".fault", {
        "op": "aten::nll_loss_forward", "message": "class does not fit", "path": path, "line": 4, "source": "loss()",
        "value": values[0], "bound": 3, "time": 0, "through": [], "batch": [], "basis": "data", "count": len(samples),
        "samples": [{"evidence": "content", **sample} for sample in samples],
        "evidence": {"noun": "class", "values": bad, "seen": [[0, 900], [1, 900], [2, 900], *bad], "whole": True,
                     **facts},
    })
"""


@pytest.fixture
def rehearse(project):
    """Rehearses with the best fence that this machine has, if any."""
    has_fence = "offers no fence" not in project.run("rehearse", "--", "true").stderr

    def run(*arguments, **options):
        return project.run("rehearse", *([] if has_fence else ["--no-fence"]), *arguments, **options)

    return run


@pytest.fixture
def recorded(project, rehearse):
    def run(code, *flags):
        project.write("train.py", f"loader = 'is built here'\n{RECORDER}\n{code}")
        return rehearse("--python", sys.executable, "train.py", *flags)

    return run


def notebook(*cells):
    kinds = ["markdown" if cell.startswith("# ") else "code" for cell in cells]
    return {"cells": [{"cell_type": kind, "source": cell.splitlines(True)} for kind, cell in zip(kinds, cells)]}


def test_clean_says_what_was_covered_and_what_was_not(recorded):
    result = recorded("process(set_aside=30); print('loss 0.123')")

    assert (result.returncode, result.stderr) == (0, "")
    for part in ["train.py:1: 10 of 10 samples", "learned values were not checked", "30 violations", "clean: "]:
        assert part in result.stdout
    assert "0.123" not in result.stdout


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("", "no process of the command was rehearsed"),
        ("import absent_package", "No module named 'absent_package'"),
        ("process(seen=4)", "only 4 of its 10 samples"),
        ("process(seen=0)", "never read"),
        ("process(); process('b', seen=4)", "a loader gave only"),
        ("process(steps=0)", "without passing any data"),
        ("process(gaps=['it resumed a finished run'])", "it resumed a finished run"),
        ("process(ending=None)", "killed before its end"),
        ("process(); sys.exit(3)", "exit status: 3"),
        ("process(error={'type': 'KeyError', 'message': 'lr'})", "KeyError: lr"),
        ("process(); record('process.unguarded', '')", "could not start in one of the processes"),
        ("process(); record('b.fault', 'damaged')", "1 record could not be read"),
        ("process(); record('a-error.unchecked', 2)", "2 checks could not run"),
        ("record('torch.old', 1.13); sys.exit(2)", "needs torch 2.4"),
        ("import subprocess; subprocess.Popen(['sleep', '60'])", "in the background"),
    ],
)
def test_anything_less_is_unknown(recorded, code, reason):
    result = recorded(code, "--format", "json")
    report = json.loads(result.stdout)

    assert (result.returncode, report["verdict"]) == (2, "unknown")
    assert reason in report["gaps"][0]["message"]


def test_the_time_limit_keeps_what_was_found(recorded):
    code = "process(seen=4, ending=None); fault('a', [{'index': 2, 'value': 9}]); import time; time.sleep(60)"
    result = recorded(code, "--format", "json", "--time-limit", "3s")
    report = json.loads(result.stdout)

    assert (result.returncode, report["verdict"]) == (1, "crash")
    assert report["coverage"] == [{"loader": "train.py:1", "samples": 10, "seen": 4, "whole": False}]
    assert [gap["message"] for gap in report["gaps"]] == ["the time limit was reached"]


def test_a_failed_scripts_output_is_shown_as_text(recorded):
    result = recorded(r"print('10%\r100%'); print('\x1b]0;title\x07\x1b[31mred'); raise KeyError('lr')")
    assert "\n100%\nred\nTraceback" in result.stderr
    assert "KeyError: 'lr'" in result.stdout


def test_ranks_faults_are_one_group(recorded):
    code = """
process()
fault("a", [{"index": 8, "value": 9}, {"index": 2, "value": 9}])
fault("b", [{"index": 5, "value": -1}])
fault("c", [{"index": 5, "value": -1}])
"""
    (fault,) = json.loads(recorded(code, "--format", "json").stdout)["faults"]

    assert [sample["index"] for sample in fault["samples"]] == [2, 5, 8]
    assert (fault["count"], fault["values"], fault["diagnosis"]) == (3, [-1, 9], "stray-label")


def test_loaders_that_one_line_builds_keep_their_samples_apart(recorded):
    code = """
loaders = [{"path": "train.py", "line": 1, "number": n, "training": not n, "whole": True} for n in (0, 1)]
process(coverage=loaders)
of = lambda number, index: dict(index=index, value=9, loader="train.py:1", loader_number=number, training=not number)
fault("a", [of(1, 7), of(0, 7), of(0, 41)])
"""
    assert (
        "samples of the training loader at train.py:1:\n  index 7 has 9\n  index 41 has 9\n"
        "samples of the loader at train.py:1:\n  index 7 has 9\n"
    ) in recorded(code).stdout


def test_the_page_shows_images_text_and_the_histogram(project, recorded):
    samples = [{"index": n, "value": 9, "file": project.image(f"{n}.png"), "excerpt": "<b>hi"} for n in range(2)]
    page = recorded(f"process(); fault('a', {samples})", "--format", "html").stdout

    assert page.count("data:image/jpeg") == 2
    assert page.count("&lt;b&gt;hi") == 2
    assert "limit 3</text>" in page
    assert "10 of 10 samples" in page


def test_the_page_draws_a_renumbered_mask_over_its_image_and_marks_the_stored_value(project, recorded):
    import numpy as np
    from PIL import Image

    photo = project.image("photo.png", np.repeat(np.uint8([0, 255]), 16)[:, None].repeat(32, 1))
    plain, stray = np.zeros((2, 32, 32), np.uint8)
    plain[:, 24:] = stray[:, 24:] = 255
    stray[:, :8] = 128
    masks = [project.image("plain.png", plain), project.image("stray.png", stray)]

    samples = [{"index": n, "value": 3, "file": mask, "image": photo} for n, mask in enumerate(masks)]
    folder = [[0, 20, []], [7, 20, []], [128, 1, ["stray.png"]], [255, 20, []]]
    facts = {"is_mask": True, "file_values": [0, 255], "folder_values": folder, "masks_in_folder": 20}
    page = recorded(f"process(); fault('a', {samples}, **{facts})", "--format", "html").stdout

    jpegs = re.findall(r"data:image/jpeg;base64,([^\"]+)", page)
    first, second = (
        np.array(Image.open(io.BytesIO(base64.b64decode(html.unescape(jpeg))))).astype(int) for jpeg in jpegs
    )
    is_red = [picture[..., 0] - picture[..., 2] > 20 for picture in (first, second)]
    assert is_red[0][:, 10:70].all() and not is_red[0][:, 100:].any() and not is_red[1].any()
    assert first[240, 160].min() > first[80, 160].max() + 80


def test_progress_is_drawn_on_a_terminal(project, recorded):
    assert recorded("process(seen=4); import time; time.sleep(1.5)").stderr == ""

    screen, terminal = os.openpty()
    options = {"capture_output": False, "stdout": subprocess.DEVNULL, "stderr": terminal, "env": {"TERM": "xterm"}}
    project.run("rehearse", "--no-fence", "--python", sys.executable, "train.py", **options)
    os.close(terminal)

    shown = subprocess.run(["cat"], stdin=screen, capture_output=True).stdout
    os.close(screen)
    assert b"5 steps, 4 of 10 samples" in shown


def test_a_cell_is_never_taken_for_a_file(recorded):
    code = "process(); fault('a', [{'index': 2, 'value': 9}], 'train.ipynb:cell 5')"

    (fault,) = json.loads(recorded(code, "--format", "json").stdout)["faults"]
    assert (fault["path"], fault["cell"], fault["line"]) == ("train.ipynb", 5, 4)

    (result,) = json.loads(recorded(code, "--format", "sarif").stdout)["runs"][0]["results"]
    assert result["locations"] == [{"physicalLocation": {"artifactLocation": {"uri": "train.ipynb"}}}]
    assert recorded(code, "--format", "github").stdout.startswith("::error file=train.ipynb,title=out-of-bounds::")


def test_a_notebook_runs_with_its_magics(project, rehearse):
    cells = notebook(
        "# Title",
        "%matplotlib inline\n%env SIZE=3\n!pip install absent\n!nvidia-smi-that-is-absent\npip install absent\nlen?",
        "%%writefile helper.py\nVALUE = 7",
        "import os, helper\nname = 'out'\nif name:\n    !mkdir {name} && \\\n     touch $name/a\n%cd out\nfiles = !ls",
        "rest = (helper.VALUE\n% 4)\ntext = '''\n!kept\n'''\n%time size = int(os.environ['SIZE'])",
        "import asyncio\nawait asyncio.sleep(0)\ndisplay([files, rest, text, size, __name__])",
        "%%time\nx = 1\nraise KeyError('the end')",
    )
    project.write("work/train.ipynb", cells)
    before = project.snapshot()
    log = rehearse("work/train.ipynb", "--python", sys.executable).stderr

    assert r"[['a'], 3, '\n!kept\n', 3, '__main__']" in log
    assert "train.ipynb:cell 7\", line 3, in <module>\n    raise KeyError('the end')" in log
    assert project.snapshot() == before


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("absent.py", "cannot read absent.py: it does not exist"),
        ("-- absent-program", "cannot start absent-program"),
        ("--python absent-python empty.py", "cannot start absent-python"),
        ("--python python -- torchrun empty.py", "--python goes with"),
        ("--time-limit soon empty.py", "such as 90s"),
        ("--time-limit 0 empty.py", "above zero"),
        (f"--python {sys.executable} empty.ipynb", "empty.ipynb is not a Jupyter notebook"),
    ],
)
def test_what_cannot_be_launched_is_named(project, rehearse, arguments, complaint):
    project.write("empty.py", "")
    project.write("empty.ipynb", "")
    result = rehearse(*arguments.split())

    assert result.returncode == 2
    assert complaint in result.stderr


def test_trackers_and_the_hub_are_silent_even_with_the_network(project, rehearse):
    project.write("wandb.py", "def init(mode=None): return mode")
    project.write("huggingface_hub/__init__.py", "")
    project.write(
        "huggingface_hub/hf_api.py",
        """
        RepoUrl = str
        class HfApi:
            def create_repo(self, repo_id): raise AssertionError
            def upload_folder(self, repo_id): raise AssertionError
        create_repo = HfApi().create_repo
        """,
    )
    code = """
import wandb, huggingface_hub.hf_api as hub
print(wandb.init(mode="online"), hub.create_repo("me/model"), hub.HfApi().upload_folder("me/model"))
"""
    log = rehearse("--allow-network", "-v", "--", sys.executable, "-c", code).stderr
    assert log == "disabled me/model None\n"


@pytest.mark.parametrize(
    ("arguments", "command"),
    [
        (["job/train.py"], "inbounds rehearse -- python job/train.py"),
        (["job"], "cd job && inbounds rehearse -- python train.py"),
        (
            ["--", "torchrun", "job/train.py", "--name", "a b"],
            "inbounds rehearse -- torchrun job/train.py --name 'a b'",
        ),
        (["job/settings.yaml"], "inbounds rehearse -- YOUR TRAINING COMMAND"),
    ],
)
def test_check_hands_over_code_that_it_does_not_understand(project, arguments, command):
    project.write("job/train.py", "loss.backward()")
    project.write("job/settings.yaml", "rate: 1")

    assert project.check(*arguments).json["rehearse"] == command
    assert f"{command}\nunknown: " in project.run("check", *arguments).stdout


def test_an_unreadable_file_is_not_handed_over(project):
    assert "rehearse" not in project.check("absent.csv", "--num-classes", "3").json


def test_explain_hands_over_the_launch_line(project):
    log = "+ python train.py --fold 2\nRuntimeError: CUDA error: device-side assert triggered\n"
    assert "inbounds rehearse -- python train.py --fold 2\n" in project.run("explain", input=log).stdout


def test_a_fault_that_ends_the_script_is_not_reported_twice(recorded):
    error = {"type": "IndexError", "message": "Target 3", "simulated": True, "is_fault": True}
    text = recorded(f"process(error={error}); fault('a', [{{'index': 1, 'value': 3}}]); sys.exit('Traceback')").stdout
    assert "the rest of the script did not run" in text and "rehearsal's own" not in text and "Traceback" not in text
