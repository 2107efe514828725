import pytest
from conftest import coco


def export(project, ids, splits=("train", "valid", "test"), parent=False, folder="parts"):
    data = coco(ids)
    for category in data["categories"]:
        category["supercategory"] = "parts"
    if parent:
        data["categories"].insert(0, {"id": 0, "name": "parts", "supercategory": "none"})

    for split in splits:
        project.write(f"{folder}/{split}/_annotations.coco.json", data)


def check(project, version, model="", folder='"parts"', *args):
    if version:
        project.write("requirements.txt", f"rfdetr=={version}\n")
    script = f"from rfdetr import RFDETRNano\nRFDETRNano({model}).train(dataset_dir={folder})\n"
    return project.check(project.write("train.py", script), *args)


@pytest.mark.parametrize(
    "version, ids, parent, outcome",
    [
        ("1.3.0", [1, 2, 3], True, ("clean", [])),
        ("1.3.0", [1, 2, 3], False, ("crash", [3])),
        ("1.4.1", [1, 2, 3], False, ("clean", [])),
        ("1.4.1", [1, 2, 7], False, ("crash", [7])),
        ("1.5.0", [1, 2, 7], False, ("clean", [])),
        ("1.13.0", [1, 2, 7], True, ("clean", [])),
    ],
)
def test_each_release_sizes_the_head_from_the_categories(project, version, ids, parent, outcome):
    export(project, ids, parent=parent)
    result = check(project, version)
    assert (result.json["framework"], result.outcome) == ("rfdetr", outcome)


def test_an_unknown_release_is_told_what_older_ones_do(project):
    export(project, [1, 2, 7])
    result = check(project, None)
    assert (result.verdict, result.json["assumes"]) == ("clean", ["your rfdetr is 1.5 or later"])
    assert "category id 7" in result.only("invalid-setting")["message"]


@pytest.mark.parametrize("count, verdict", [(1, "crash"), (2, "clean"), (3, "clean")])
def test_a_count_given_to_the_model_has_one_output_to_spare(project, count, verdict):
    export(project, [1, 2, 3], parent=True)
    assert check(project, "1.13.0", f"num_classes={count}").verdict == verdict


@pytest.mark.parametrize("version, verdict", [("1.3.0", "crash"), ("1.13.0", "clean")])
def test_older_releases_open_the_test_split(project, version, verdict):
    export(project, [0, 1], splits=["train", "valid"])
    assert check(project, version).verdict == verdict


def test_a_downloaded_dataset_is_given_with_data(project):
    export(project, [1, 2, 7], folder="a")
    export(project, [0, 1], folder="b")
    assert check(project, "1.4.1", "", "download().location").verdict == "unknown"
    assert check(project, "1.4.1", "", "download().location", "--data", "a").outcome == ("crash", [7])


@pytest.mark.parametrize("label, verdict", [(1, "clean"), (2, "crash")])
def test_the_yolo_layout(project, label, verdict):
    project.write("parts/data.yaml", "names: [nut, bolt]\n")
    for split in ["train", "valid"]:
        project.image(f"parts/{split}/images/a.png")
        project.write(f"parts/{split}/labels/a.txt", f"{label} 0.5 0.5 0.2 0.2\n")
    assert check(project, "1.13.0").verdict == verdict


def test_a_class_that_only_validation_has_is_not_blamed_on_the_head(project):
    export(project, [1, 2])
    export(project, [1, 2, 3], splits=["valid"])

    assert "fixed list of classes" in check(project, None).only("unmapped-label")["cause"]


@pytest.mark.parametrize(
    "name, text, verdict",
    [
        ("requirements.txt", "rfdetr<1.5\n", "crash"),
        ("requirements.txt", "rfdetr[metrics] >= 1.2, < 1.5.0\n", "crash"),
        ("requirements.txt", "rfdetr~=1.4.0\n", "crash"),
        ("requirements.txt", "rfdetr~=1.4\n", "clean"),
        ("requirements.txt", "rfdetr<2\n", "clean"),
        ("requirements.txt", "rfdetr<=1.5\n", "clean"),
        ("requirements.txt", "rfdetr>=1.3\nnumpy<1.4\n", "clean"),
        ("requirements.txt", "# rfdetr==1.4.1\nmy-rfdetr==1.4.1\n", "clean"),
        ("requirements.txt", "git+https://github.com/roboflow/rf-detr.git@1.4.1\n", "crash"),
        ("pyproject.toml", '[project]\ndependencies = ["rfdetr>=1.3,<1.5"]\n', "crash"),
        ("uv.lock", '[[package]]\nname = "rfdetr"\nversion = "1.4.1"\n', "crash"),
        ("Pipfile.lock", '{"default": {\n"rfdetr": {\n"hashes": ["a"],\n"version": "==1.4.1"}}}', "crash"),
        ("Dockerfile", "RUN pip install torch \\\n  rfdetr==1.4.1\n", "crash"),
        ("env/lib/python3.11/site-packages/rfdetr-1.4.1.dist-info/METADATA", "", "crash"),
    ],
)
def test_the_release_is_taken_from_whatever_shows_it(project, name, text, verdict):
    export(project, [1, 2, 7])
    project.write(name, text)
    assert check(project, None).verdict == verdict


@pytest.mark.parametrize(
    "line, printed, verdict",
    [
        ("!pip install rfdetr", "Successfully installed peft-0.1 rfdetr-1.4.1 timm-1.0\n", "crash"),
        ("!pip install rfdetr", "Requirement already satisfied: rfdetr in /usr/lib (1.4.1)\n", "crash"),
        ("!pip install rfdetr", "Requirement already satisfied: timm in /usr/lib (from rfdetr) (1.4.1)\n", "clean"),
        ("!pip install rfdetr==1.6.3", "Successfully installed rfdetr-1.4.1\n", "clean"),
        ("%pip install -q 'rfdetr<1.5'", "", "crash"),
    ],
)
def test_a_notebook_shows_the_release_that_it_installs(project, line, printed, verdict):
    export(project, [1, 2, 7])
    sources = [line, "from rfdetr import RFDETRNano\nRFDETRNano().train(dataset_dir='parts')"]
    cells = [{"cell_type": "code", "source": source, "outputs": []} for source in sources]
    cells[0]["outputs"] = [{"output_type": "stream", "text": [printed]}]
    result = project.check(project.write("train.ipynb", {"cells": cells}))

    assert result.verdict == verdict
    assert ("you still train with rfdetr 1.4.1" in result.json["assumes"]) == (verdict == "crash" and bool(printed))


def test_ids_from_one_are_past_the_head_of_the_first_releases(project):
    export(project, [1, 2, 3])
    result = check(project, None)
    assert (result.verdict, result.json["assumes"]) == ("clean", ["your rfdetr is 1.4 or later"])


@pytest.mark.parametrize("given", ["other", "other/train/_annotations.coco.json"])
def test_a_given_dataset_is_read_beside_the_scripts_own(project, given):
    export(project, [1, 2, 3])
    export(project, [1, 2, 7], folder="other")
    assert check(project, "1.4.1", "", '"parts"', "--data", given).outcome == ("crash", [7])
