"""A command that is printed works when it is pasted."""

import re
import shlex

import pytest
from conftest import ROOT, coco, rtdetr

COMMAND = re.compile(r"inbounds check[^`\n]*")
RELABELS = "from torchvision import datasets\ndatasets.ImageFolder('pets', target_transform=f)\nloss.backward()\n"
UNMODELLED = {
    "own-code": "print(1)\n",
    "rfdetr": "from rfdetr import RFDETRNano\nRFDETRNano().train(dataset_dir='x', dataset_file='o365')\n",
    "super-gradients": "from super_gradients import Trainer\n",
    "yolox": "from yolox.exp import BaseExp\nclass Exp(BaseExp):\n    pass\n",
}


def pasted(project, *arguments):
    (command,) = COMMAND.findall(project.run("check", *arguments).stdout)
    return project.check(*shlex.split(command)[2:])


def test_no_check_command_in_the_source_has_a_blank():
    # Only the user knows a training command that no file names.
    blank = re.compile(r'"[^"\n]*inbounds check (?!-- COMMAND)[^"\n{]*\b[A-Z][A-Z_]*\b')
    sources = (ROOT / "crates/inbounds/src").rglob("*.rs")

    assert blank.search('"name it: inbounds check PATH"')
    assert [found for source in sources for found in blank.findall(source.read_text())] == []


@pytest.mark.parametrize("script", UNMODELLED.values(), ids=UNMODELLED)
def test_a_project_that_is_not_modelled_is_shown_the_way_to_its_labels(project, script):
    project.write("it's here/train.json", coco([1, 7]))
    project.write("train.py", script)

    assert pasted(project, "train.py").json["splits"][0]["values"] == [[1, 1], [7, 7]]
    assert pasted(project, "train.py", "--num-classes", 7).outcome == ("crash", [7])


def test_folders_that_a_script_relabels_are_named(project):
    for name in "abc":
        project.image(f"pets/{name}/0.png")
    assert pasted(project, project.write("train.py", RELABELS), "--num-classes", 2).outcome == ("crash", [2])


def test_the_flag_for_another_machines_path_lacks_only_its_place_here(project):
    project.write("data.yaml", "path: /content/my set\ntrain: a/images\nval: a/images\nnames: [nut]\n")
    project.image("x/y/z/a/images/0.png")
    project.write("x/y/z/a/labels/0.txt", "3 0.5 0.5 0.2 0.2\n")

    flag = project.check("data.yaml").findings[0]["help"].partition("after ")[2]
    assert project.check("data.yaml", *shlex.split(flag + "x/y/z")).outcome == ("crash", [3])


def test_a_clean_verdict_gives_the_guard_the_launch_line(project):
    config = rtdetr(project, coco([0, 1, 2]))
    text = project.run("check", "--", "python", "my train.py", "-c", config).stdout
    assert f"`inbounds run -- python 'my train.py' -c {config}`" in text
