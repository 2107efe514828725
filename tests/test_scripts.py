"""How scripts, notebooks and shell scripts are read."""

import json

import pytest
from conftest import coco, rtdetr

YOLO = "from ultralytics import YOLO\nmodel = YOLO('yolo11n.pt')\n"
STRAY = ("silent-error", [7])


def dataset(project, folder, label=0, names="[a, b]"):
    for split in ["train", "valid"]:
        project.write(f"{folder}/{split}/images/0.jpg", b"")
        project.write(f"{folder}/{split}/images/1.jpg", b"")
        project.write(f"{folder}/{split}/labels/0.txt", "1 0.5 0.5 0.2 0.2\n")
        project.write(f"{folder}/{split}/labels/1.txt", f"{label} 0.5 0.5 0.2 0.2\n")
    return project.write(f"{folder}/data.yaml", f"train: ../train/images\nval: ../valid/images\nnames: {names}\n")


def notebook(project, *cells):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return project.write("train.ipynb", {"cells": [{"cell_type": "markdown", "source": "# é"}, *code]})


@pytest.mark.parametrize(
    "body",
    [
        "model.train(data='good/data.yaml')\nmodel.train(data='bad/data.yaml')",
        "for name in ['good', 'bad']:\n    model.train(data=f'{name}/data.yaml')",
        "data = 'bad/data.yaml'\nmodel.train(data=data)\ndata = 'good/data.yaml'",
        "class Job:\n    def __init__(self, data):\n        self.data = data\n"
        "    def train(self):\n        model.train(data=self.data)\nJob('bad/data.yaml').train()",
        "from dataclasses import asdict, dataclass\n@dataclass\nclass Options:\n"
        "    data: str = 'good/data.yaml'\nmodel.train(**asdict(Options(data='bad/data.yaml')))",
        "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--data', default='bad/data.yaml')\n"
        "model.train(**vars(parser.parse_known_args()[0]))",
        "import yaml\nmodel.train(data=yaml.safe_load(open('params.yaml'))['data'])",
        "from pathlib import Path\nmodel.train(data=Path(__file__).resolve().parents[0] / 'bad' / 'data.yaml')",
        "import os\nos.chdir('bad')\nmodel.train(data='data.yaml')",
        "from settings import DATA\nmodel.train(data=DATA)",
        "data = 'good/data.yaml'\nif ask():\n    data = 'bad/data.yaml'\n    model.train(data=data)",
    ],
)
def test_a_script_is_judged_at_each_training_call(project, body):
    dataset(project, "good")
    dataset(project, "bad", label=7)
    project.write("params.yaml", "data: bad/data.yaml\n")
    project.write("settings.py", "DATA = 'bad/' + 'data.yaml'\n")

    assert project.check(project.write("train.py", YOLO + body)).outcome == STRAY


def test_a_function_that_is_never_called_counts_only_where_nothing_else_trains(project):
    dataset(project, "good")
    dataset(project, "bad", label=7)
    unused = YOLO + "def earlier():\n    model.train(data='bad/data.yaml')\n"

    assert project.check(project.write("a.py", unused + "model.train(data='good/data.yaml')")).verdict == "clean"
    alone = project.check(project.write("b.py", unused))
    assert alone.outcome == STRAY
    assert "something calls the function" in alone.json["assumes"][0]


def test_a_finding_names_the_cell_and_fix_edits_the_number_there(project):
    project.write("train.json", coco([1, 2, 3]))
    build = 'print("é\\n")\nmodel = detection.fasterrcnn_resnet50_fpn(num_classes=3)'
    path = notebook(project, "%pip install torch", "from torchvision.models import detection", build)

    (setting,) = project.check(path, "--data", "train.json").only("label-out-of-range")["related"]
    assert (setting["cell"], setting["line"], setting["column"]) == (4, 2, 55)
    assert "train.ipynb:cell 4:2:55" in project.run("check", path, "--data", "train.json").stdout

    project.run("fix", path, "--data", "train.json", "--apply")
    assert project.check(path, "--data", "train.json").json["num_classes"] == 4


@pytest.mark.parametrize(
    "cells",
    [
        ["import os\nHOME = os.getcwd()", "%cd bad", "%cd {HOME}", "!yolo detect train \\\n data=bad/data.yaml"],
        ["%cd bad", "!yolo task=detect mode=train model=yolov8s.pt data=data.yaml", "!yolo val data=absent.yaml"],
        ["dataset = version.download('yolov8')", "!yolo train model=yolov8s.pt data={dataset.location}/data.yaml"],
        ["%%writefile bad/new.yaml\ntrain: train\nval: valid\nnc: 2", "!yolo train data=bad/new.yaml"],
        ["this is not Python", "%%time\n" + YOLO + "model.train(data='/content/bad/data.yaml')"],
    ],
)
def test_a_notebooks_own_lines_are_followed(project, cells):
    dataset(project, "bad", label=7)

    assert project.check(notebook(project, *cells)).outcome == STRAY


def test_a_file_is_read_as_the_script_leaves_it(project):
    data = dataset(project, "ds", label=2)
    rewrite = (
        f"import yaml\nd = yaml.safe_load(open('{data}'))\nd['names'].append('c')\nyaml.dump(d, open('{data}', 'w'))\n"
    )
    train = f"{YOLO}model.train(data='{data}')"

    assert project.check(notebook(project, train)).verdict == "silent-error"
    assert project.check(notebook(project, rewrite, train)).verdict == "clean"
    assert project.check(notebook(project, f"!sed -i 's/, b/, b, c/' {data}", train)).verdict == "clean"
    assert project.check(notebook(project, f"!sed -i 3,4d {data}", train)).verdict == "unknown"


def test_data_stands_in_for_a_folder_that_is_not_here(project):
    dataset(project, "one")
    dataset(project, "two", label=7)
    path = notebook(project, YOLO + "model.train(data=f'{download().location}/data.yaml')")

    assert project.check(path).verdict == "unknown"
    assert project.check(path, "--data", "one").verdict == "clean"
    assert project.check(path, "--data", "two/data.yaml").outcome == STRAY


def test_a_notebook_is_checked_through_the_line_that_starts_training(project):
    config = rtdetr(project, coco([0, 1, 2]))
    path = notebook(project, "n = 2", "!python split.py", f"!python tools/train.py -c {config} -u num_classes={{n}}")

    assert project.check(path).outcome == ("crash", [2])


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ("N=3\nTRAIN", "clean"),
        ("N=2\nTRAIN\nN=3", "crash"),
        ("N=3\nTRAIN\nN=2\nTRAIN", "crash"),
        ("N=2\n[ -n '' ] && N=3\nTRAIN", "unknown"),
        ("N=2\ncat > notes <<END\nN=3\nEND\nTRAIN", "crash"),
        ("N=3\nsmall() {\n N=2\n}\nTRAIN", "clean"),
        ("go() {\n N=$1\n TRAIN\n}\ngo 2", "crash"),
        ("N=3\nsed -i s/a/b/ configs/run.yml\nTRAIN", "unknown"),
        ("N=3\nTRAIN $INBOUNDS_UNSET", "unknown"),
    ],
)
def test_a_shell_script_is_judged_at_each_training_command(project, lines, verdict):
    config = rtdetr(project, coco([0, 1, 2]))
    project.write("job.sh", lines.replace("TRAIN", f"python train.py -c {config} -u num_classes=$N"))

    assert project.check("--", "bash", "job.sh").verdict == verdict


def test_a_shell_script_trains_where_it_went(project):
    dataset(project, "ds")
    dataset(project, "bad/ds", label=7)

    assert project.check(project.write("job.sh", "cd bad\nyolo train data=ds/data.yaml\n")).outcome == STRAY


@pytest.mark.parametrize("text", ['{"cells": [', '{"worksheets": []}', "[]", '{"cells": [3]}'])
def test_a_damaged_notebook_is_named(project, text):
    result = project.check(project.write("train.ipynb", text))

    assert result.verdict == "unknown"
    assert "train.ipynb" in result.only("unreadable-file")["message"]


@pytest.mark.parametrize("path", ["good/data.yaml", "."])
def test_the_launch_lines_dataset_is_the_one_that_is_checked(project, path):
    dataset(project, "good")
    dataset(project, "bad", label=7)
    result = project.check(path, "--", "yolo", "train", "data=bad/data.yaml")

    assert result.outcome == STRAY
    assert "good" not in result.only("label-out-of-range")["message"]


def test_a_hydra_override_is_not_taken_for_a_dataset(project):
    result = project.check("--", "python", project.write("train.py", "import hydra"), "data=parts")

    assert result.rules == {"unresolved-setting"}


def test_each_cell_that_is_passed_over_is_named(project):
    training = f"{YOLO}model.train(data='{dataset(project, 'good')}')"
    result = project.check(notebook(project, "# The classes\n%%writefile a.yaml\nnc: 3", "def (", training))

    assert "passed over cell 2 of train.ipynb: IPython takes %%writefile only on a cell's first line" in result.text
    assert "passed over cell 3 of train.ipynb: it is not valid Python" in result.text


@pytest.mark.parametrize("name", ["train.py", "train.ipynb"])
def test_an_unpaired_bracket_before_a_leading_comma_is_invalid_python(project, name):
    code = YOLO + 'd = dict(a if b][1]\n, n=("x")\nmodel.train(data="data.yaml")\n'
    cells = {"nbformat": 4, "cells": [{"cell_type": "code", "source": code}]}
    result = project.check(project.write(name, code if name == "train.py" else json.dumps(cells)))

    assert result.verdict == "unknown" and "not valid Python: look for an unpaired" in result.text
