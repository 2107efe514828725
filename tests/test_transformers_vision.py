"""The library's example scripts for images, and folders that `load_dataset` reads."""

import pytest
from conftest import coco

SCRIPT = """
from datasets import load_dataset
from transformers import AutoModelForImageClassification, Trainer

data = load_dataset("imagefolder", {files})
model = AutoModelForImageClassification.from_pretrained("model", num_labels={count})
Trainer(model=model, train_dataset=data["train"], eval_dataset=data["validation"]).train()
"""
FOLDERS = ["--train_dir", "data/train", "--validation_dir", "data/val"]


def model(project, architecture):
    project.write("model/config.json", {"model_type": "vit", "architectures": [architecture], "num_labels": 2})


def folders(project, train="abc", val="abc"):
    for split, names in {"train": train, "val": val}.items():
        for name in names:
            project.image(f"data/{split}/{name}/0.png")


def launch(project, script, *arguments, given=()):
    return project.check(*given, "--", "python", f"{script}.py", "--model_name_or_path", "model", *arguments)


@pytest.mark.parametrize(
    "train, val, outcome",
    [
        ("abc", "abc", ("clean", 3)),
        ("abc", "ac", ("clean", 3)),
        ("abc", "abcd", ("clean", 4)),
        (["a", "b", ".ipynb_checkpoints"], "ab", ("clean", 2)),
        (["x/a", "x/b", "y/c"], ["x/a", "y/c"], ("clean", 3)),
        (["a", "b", "b/c"], "ab", ("unknown", None)),
        ("a", "a", ("unknown", None)),
    ],
)
def test_the_head_has_a_class_for_each_folder_of_any_split(project, train, val, outcome):
    model(project, "ViTModel")
    folders(project, train, val)
    result = launch(project, "run_image_classification", *FOLDERS)
    assert (result.verdict, result.json["num_classes"]) == outcome


def test_a_saved_head_of_another_size_needs_the_flag(project):
    model(project, "ViTForImageClassification")
    folders(project)

    assert launch(project, "run_image_classification", *FOLDERS).rules == {"checkpoint-mismatch"}
    assert launch(project, "run_image_classification", *FOLDERS, "--ignore_mismatched_sizes").verdict == "clean"
    assert launch(project, "run_image_classification", "--dataset_name", "beans").verdict == "unknown"


def test_the_twin_loads_its_default_dataset_and_not_the_folders(project):
    model(project, "ViTModel")
    folders(project)

    assert "cifar10" in launch(project, "run_image_classification_no_trainer", *FOLDERS).text
    assert launch(project, "run_image_classification_no_trainer", "--dataset_name", "data").verdict == "clean"


def test_a_metadata_file_takes_the_place_of_the_folders(project):
    model(project, "ViTModel")
    folders(project)
    project.write("data/train/metadata.csv", "file_name,label\na/0.png,7\n")
    assert "a metadata file" in launch(project, "run_image_classification", *FOLDERS).text


@pytest.mark.parametrize(
    "files", ['data_dir="data"', 'data_files={"train": "data/train/**", "validation": "data/val/**"}']
)
@pytest.mark.parametrize("count, outcome", [(3, ("clean", [])), (2, ("crash", [2]))])
def test_a_script_numbers_all_splits_together(project, files, count, outcome):
    model(project, "ViTModel")
    folders(project, val="ac")
    assert project.check(project.write("train.py", SCRIPT.format(files=files, count=count))).outcome == outcome


def test_the_saved_head_is_not_held_against_boxes(project):
    model(project, "DetrForObjectDetection")
    given = ["--data", project.write("train.json", coco([0, 4]))]

    assert launch(project, "run_object_detection", given=given).verdict == "unknown"
    assert launch(project, "run_object_detection", given=[*given, "--num-classes", 4]).outcome == ("crash", [4])


@pytest.mark.parametrize("flags, outcome", [([], ("crash", [4])), (["--do_reduce_labels"], ("clean", []))])
def test_masks_are_reduced_as_the_launch_line_says(project, flags, outcome):
    model(project, "SegformerForSemanticSegmentation")
    project.image("masks/0.png", [[1, 4]])

    assert launch(project, "run_semantic_segmentation", *flags, given=["--data", "masks"]).verdict == "unknown"
    given = ["--data", "masks", "--num-classes", 4]
    assert launch(project, "run_semantic_segmentation", *flags, given=given).outcome == outcome


def test_with_no_script_the_folders_are_read_as_torchvision_reads_them(project):
    model(project, "ViTForImageClassification")
    folders(project, "ab", "ab")
    assert project.check("model", "--data", "data").verdict == "clean"

    (project.root / "data/train/b/0.png").rename(project.root / "data/train/b/0.heic")
    assert project.check("model", "--data", "data").only("class-folder")["effect"] == "crash"
