"""`--data` that is not of the kind that the framework reads."""

import pytest
from conftest import coco, detectron2, rtdetr, timesformer

YOLO = "from ultralytics import YOLO\nYOLO('yolo11n.pt').train(data={})\n"
OTHERS = {
    "boxes.csv": "filename,x1,y1,x2,y2,label\n0.jpg,1,1,9,9,2\n",
    "via.json": {"0.jpg1": {"filename": "0.jpg", "regions": {}}},
    "tasks.json": [{"image": "0.jpg"}],
    "voc/0.xml": "<annotation><object><name>ant</name></object></annotation>",
    "params.yml": "epochs: 3\n",
}


def ultralytics(project):
    project.write("data.yaml", "train: made/train\nval: made/val\nnames: [a, b]\n")
    return project.write("train.py", YOLO.format("'data.yaml'"))


def mmpretrain(project):
    config = "model = dict(type='ImageClassifier', head=dict(type='LinearClsHead', num_classes=3))\n"
    return project.write("run.py", config + "train_dataloader = dict(dataset=dict(type='Own'))\n")


def imagefolder(project):
    script = "from torchvision import datasets\ndata = datasets.ImageFolder('gone')\nloss.backward()\n"
    return project.write("train.py", script)


PROJECTS = {
    "imagefolder": imagefolder,
    "ultralytics": ultralytics,
    "ultralytics-without-yaml": lambda project: project.write("train.py", YOLO.format("made()")),
    "rtdetr": lambda project: rtdetr(project, coco([0, 1, 2])),
    "detectron2": lambda project: detectron2(project, coco([1, 2])),
    "timesformer": lambda project: timesformer(project, "a.mp4 1\n"),
    "mmpretrain": mmpretrain,
}


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("framework", PROJECTS)
def test_a_file_of_another_kind_is_unknown_and_left_to_rehearse(project, framework, name):
    if framework.startswith("ultralytics") and name == "params.yml":
        name = project.write("hyp.yaml", OTHERS[name])
    else:
        project.write(name, OTHERS[name])
    result = project.check(PROJECTS[framework](project), "--data", name)

    assert result.verdict == "unknown"
    (finding,) = [finding for finding in result.findings if finding["message"].startswith(f"{name} is ")]
    assert "rehearse" in finding["help"]


def test_a_folder_without_yolo_labels_is_not_an_empty_split(project):
    project.write("voc/0.xml", OTHERS["voc/0.xml"])
    project.write("voc/0.jpg", b"")
    result = project.check(ultralytics(project), "--data", "voc")

    assert result.verdict == "unknown"
    assert "voc is not a folder of images that have YOLO labels" in result.text


def test_a_csv_is_not_held_to_the_separator_of_an_image_list(project):
    given = project.write("labels.csv", "image,label\na.jpg,1\n")
    assert project.check(mmpretrain(project), "--data", given).verdict == "unknown"

    assert project.check("run.py", "--data", project.write("labels.txt", "a.jpg 3\n")).outcome == ("crash", [3])


def test_a_given_folder_is_not_asked_for_again(project):
    project.write("voc/0.xml", OTHERS["voc/0.xml"])
    config = project.write("run.yaml", 'DATASETS:\n  TRAIN: ("own",)\nMODEL: {ROI_HEADS: {NUM_CLASSES: 2}}\n')
    result = project.check(config, "--data", "voc")

    assert result.only("unresolved-setting")["message"] == "nothing in voc is in a format that is read for detectron2"
    assert "inbounds rehearse" in result.text
    assert "--data" not in result.text


def test_a_damaged_coco_file_is_still_called_unreadable(project):
    result = project.check(rtdetr(project, coco([0])), "--data", project.write("more.json", '{"images": [{'))

    assert "unreadable-file" in result.rules


def stated(project):
    project.write("labels.csv", "label\n0\n1\n")
    return project.write("inbounds.toml", 'version = 1\n[[field]]\nlimit = 2\nsources = {train = "labels.csv"}\n')


def yolo_dataset(project):
    project.image("set/images/0.png")
    project.write("set/labels/0.txt", "0 0.5 0.5 0.2 0.2\n")
    return project.write("data.yaml", "train: set/images\nval: set/images\nnames: [a]\n")


def class_folders(project):
    project.image("pets/a/0.png")
    project.image("pets/b/0.png")
    script = """
        import torch, torchvision
        model = torchvision.models.resnet18(num_classes=2)
        for images, labels in torchvision.datasets.ImageFolder("pets"):
            torch.nn.functional.cross_entropy(model(images), labels).backward()
    """
    return project.write("train.py", script)


def rfdetr(project):
    for split in ["train", "valid"]:
        project.write(f"parts/{split}/_annotations.coco.json", coco([0, 1]))
    return project.write("train.py", "from rfdetr import RFDETRNano\nRFDETRNano().train(dataset_dir='parts')\n")


HEALTHY = [stated, yolo_dataset, class_folders, rfdetr, PROJECTS["rtdetr"], PROJECTS["timesformer"]]


@pytest.mark.parametrize("given", ["other", "other/train.json", "absent"])
@pytest.mark.parametrize("healthy", HEALTHY)
def test_what_is_given_beside_the_projects_own_data_is_read_or_refused(project, healthy, given):
    target = healthy(project)
    project.write("other/train.json", coco([9]))
    assert project.check(target).verdict == "clean"

    result = project.check(target, "--data", given)
    assert result.verdict != "clean"
    assert given in result.text
