"""Scripts that train torchvision's and timm's models, on class folders and on boxes."""

import pytest
from conftest import coco

CLASSIFIER = """
import os, timm, torch
from torch import nn
from torchvision import datasets, models
sets = {{x: datasets.ImageFolder(os.path.join({root}, x)) for x in ['train', 'val']}}
{model}
model = model.to('cuda')
criterion = nn.CrossEntropyLoss()
for epoch in range(100):
    for images, labels in torch.utils.data.DataLoader(sets['train']):
        criterion(model(images), labels).backward()
"""

NET = """
class Net(nn.Module):
    def __init__(self, n=9):
        super().__init__()
        self.last = nn.Linear(8, n)
        self.first = nn.Linear(3, 8)
    def forward(self, x):
        return nn.functional.log_softmax(self.last(self.first(x)), 1)
"""


def folders(project, root="data", suffixes=("png", "png", "png")):
    for split in ["train", "val"]:
        for name, suffix in zip("abc", suffixes):
            project.write(f"{root}/{split}/{name}/0.{suffix}", b"")


def classifier(project, model, root="'data'"):
    return project.write("train.py", CLASSIFIER.format(model=model, root=root))


@pytest.mark.parametrize(
    ("model", "width"),
    [
        ("model = models.resnet18()\nmodel.fc = nn.Linear(512, 2)", 2),
        ("model = models.resnet18()\nmodel.fc = nn.Linear(512, len(sets['train'].classes))", 3),
        ("model = models.resnet18()\nmodel.fc = nn.Linear(512, len(os.listdir('data/train')) - 1)", 2),
        ("model = models.vgg16()\nmodel.classifier[6] = nn.Linear(4096, 2)", 2),
        ("model = models.vgg16()\nmodel.fc = nn.Linear(4096, 2)", 1000),
        ("model = models.densenet121()\nmodel.classifier = nn.Sequential(nn.Linear(9, 2), nn.LogSoftmax(1))", 2),
        ("model = nn.DataParallel(timm.create_model('resnet18', num_classes=2))", 2),
        (NET + "model = Net(2)", 2),
        (NET + "part, _ = random_split(sets['train'])\nmodel = Net(len(part.dataset.classes))", 3),
        (NET + "def move(x):\n    return list(x) if isinstance(x, list) else x\nmodel = move(Net(2))", 2),
        (NET + "model = Net(2)\nmodel.last = nn.Linear(8, 3)", 3),
    ],
)
def test_the_last_layer_is_held_against_the_folders(project, model, width):
    folders(project)
    result = project.check(classifier(project, model))

    assert (result.verdict, result.json["num_classes"]) == ("crash" if width < 3 else "clean", width)


def test_a_last_layer_that_may_be_replaced_is_unknown(project):
    folders(project)
    script = classifier(project, "model = models.resnet18()\nif ask():\n    model.fc = nn.Linear(512, 2)")

    assert project.check(script).verdict == "unknown"


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        ("labels = labels.to('cuda').long()", "clean"),
        ("labels = labels[torch.randperm(8)]", "clean"),
        ("images = images * 2 - 1", "clean"),
        ("labels -= 1", "unknown"),
        ("labels = (labels > 0).long().cuda()", "unknown"),
        ("labels = torch.clamp(labels, 0, 1)", "unknown"),
        ("labels = torch.tensor([0, 0, 5])[labels]", "unknown"),
        ("labels[labels == 2] = 7", "unknown"),
    ],
)
def test_labels_that_the_loop_changes_are_unknown(project, step, verdict):
    folders(project)
    script = classifier(project, "model = models.resnet18(num_classes=3)")
    project.write(script, project.read(script).replace("criterion(model", f"{step}\n        criterion(model"))

    assert project.check(script).verdict == verdict


@pytest.mark.parametrize(("width", "verdict", "assumed"), [(2, "crash", 1), (3, "clean", 0)])
def test_a_subset_may_leave_out_the_folder_that_does_not_fit(project, width, verdict, assumed):
    folders(project)
    subset = "sets['train'] = torch.utils.data.Subset(sets['train'], chosen())"
    result = project.check(classifier(project, f"{subset}\nmodel = models.resnet18(num_classes={width})"))

    assert (result.verdict, len(result.json["assumes"])) == (verdict, assumed)


def test_a_folder_that_the_loss_ignores_needs_no_output(project):
    folders(project)
    script = classifier(project, "model = models.resnet18(num_classes=2)")
    project.write(script, project.read(script).replace("Loss()", "Loss(ignore_index=2)"))

    assert project.check(script).verdict == "clean"


def test_a_collate_function_is_assumed_to_leave_the_labels_alone(project):
    folders(project)
    script = classifier(project, "model = models.resnet18(num_classes=2)")
    project.write(script, project.read(script).replace("sets['train'])", "sets['train'], collate_fn=merged)"))

    assert project.check(script).json["assumes"] == ["your collate_fn passes the labels on"]


@pytest.mark.parametrize("script", [[], ["own.py"]])
def test_data_may_name_class_folders_that_own_code_reads(project, script):
    for name in "abc":
        project.image(f"pets/{name}/0.jpg")
    project.write("own.py", "loss.backward()\n")
    result = project.check(*script, "--data", "pets", "--num-classes", 2)

    assert (result.outcome, result.json["assumes"]) == (("crash", [2]), ["your loader makes a class of each folder"])


def test_data_names_the_folder_that_a_script_downloads(project):
    folders(project, "here")
    folders(project, "other")
    script = classifier(project, "model = models.resnet18(num_classes=2)", root="download()")

    assert project.check(script).verdict == "unknown"
    assert project.check(script, "--data", "here").outcome == ("crash", [2])


def test_pretrained_weights_refuse_another_count(project):
    folders(project)
    script = classifier(project, "model = models.resnet18(weights='DEFAULT', num_classes=3)")

    assert project.check(script).only("class-count-mismatch")["effect"] == "crash"


@pytest.mark.parametrize(
    ("script", "verdict"), [("import timm", "silent-error"), ("from torchvision.datasets import ImageFolder", "clean")]
)
def test_the_script_says_whose_loader_reads_the_folders_and_not_its_flag(project, script, verdict):
    folders(project, suffixes=("png", "webp", "png"))
    project.write("train.py", script)

    assert project.check("--", "python", "train.py", "--data-dir", "data", "--num-classes", "3").verdict == verdict


DETECTOR = """
import torch
from torchvision.models import detection
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.mask_rcnn import MaskRCNNPredictor
class Boxes(torch.utils.data.Dataset):
    def __init__(self, labels, names=None):
        self.coco = COCO(labels)
        self.names = names
    def __getitem__(self, index):
        return {label}
dataset = Boxes({arguments})
{model}
for images, targets in dataset:
    model(images, targets)
model.roi_heads.box_predictor = FastRCNNPredictor(1024, 1)
"""
STOCK = "model = detection.maskrcnn_resnet50_fpn(weights='DEFAULT')\n"
BOXES = STOCK + "model.roi_heads.box_predictor = FastRCNNPredictor(1024, {})\n"


def detector(project, model, label="record['category_id']", arguments="'train.json'"):
    return project.write("train.py", DETECTOR.format(model=model, label=label, arguments=arguments))


@pytest.mark.parametrize(
    ("model", "verdict"),
    [
        (STOCK, "clean"),
        (BOXES.format(4), "clean"),
        (BOXES.format(3), "crash"),
        (BOXES.format("len(dataset.coco.cats)"), "crash"),
        (BOXES.format("len(dataset.coco.cats) + 1"), "clean"),
        (BOXES.format(4) + "model.roi_heads.mask_predictor = MaskRCNNPredictor(256, 256, 3)", "crash"),
        (BOXES.format(3) + "model.roi_heads.box_predictor.cls_score = torch.nn.Linear(1024, 4)", "clean"),
        (BOXES.format(3) + "unused = FastRCNNPredictor(1024, 4)", "crash"),
        ("model = detection.retinanet_resnet50_fpn(weights='DEFAULT', num_classes=4)", "crash"),
    ],
)
def test_a_detector_is_judged_as_it_stands_when_it_gets_targets(project, model, verdict):
    project.write("train.json", coco([1, 2, 3]))

    assert project.check(detector(project, model)).verdict == verdict


@pytest.mark.parametrize(
    ("label", "verdict"),
    [
        ("record['category_id']", "silent-error"),
        ("record['category_id'] + 1", "clean"),
        ("record['category_id'], len(self.classes) + 1", "silent-error"),
        ("self.table[record['category_id']]", "unknown"),
        ("self.cat_to_label[id]", "unknown"),
    ],
)
def test_an_own_dataset_is_not_taken_for_the_reference_one(project, label, verdict):
    labels = coco([0, 1, 2])
    del labels["annotations"][0]["area"]
    project.write("train.json", labels)
    result = project.check(detector(project, BOXES.format(4), label))

    assert result.verdict == verdict
    assert bool(result.json["assumes"]) == (verdict != "unknown")


def test_an_empty_box_reaches_the_model_unless_the_dataset_filters(project):
    project.write("train.json", coco([1, {"category_id": 1, "bbox": [4, 4, 0, 9]}]))

    assert project.check(detector(project, STOCK)).verdict == "crash"
    assert project.check(detector(project, STOCK, "record['category_id'] if w > 0 else None")).verdict == "clean"


@pytest.mark.parametrize(
    ("names", "count", "verdict"),
    [(["bg", "nut", "bolt"], 3, "clean"), (["bg", "nut", "bolt"], 2, "crash"), (["nut", "bolt"], 3, "silent-error")],
)
def test_voc_names_are_numbered_as_the_script_lists_them(project, names, count, verdict):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    for name in ["nut", "bolt"]:
        project.write(f"voc/{name}.xml", f"<annotation><object><name>{name}</name>{box}</object></annotation>")
    script = detector(project, BOXES.format(count), "self.names.index(name)", f"'voc', {names}")

    assert project.check(script).verdict == verdict
    assert project.check(detector(project, BOXES.format(count), "number(name)", "'voc'")).verdict == "unknown"


def test_a_quoted_id_reaches_the_tensor_unless_the_dataset_converts_it(project):
    project.write("train.json", coco(["1", "2"]))

    assert project.check(detector(project, STOCK)).verdict == "crash"
    assert project.check(detector(project, STOCK, "int(record['category_id'])")).verdict == "clean"


@pytest.mark.parametrize(
    ("record", "item", "verdict"),
    [
        ({"bbox": None}, "record['bbox'], record['category_id']", "crash"),
        ({"bbox": None}, "record.get('bbox'), record['category_id']", "clean"),
    ],
)
def test_an_odd_record_stops_only_a_dataset_that_takes_it_as_stored(project, record, item, verdict):
    project.write("train.json", coco([1, {"category_id": 1, **record}]))

    assert project.check(detector(project, STOCK, item)).verdict == verdict


@pytest.mark.parametrize(
    ("ids", "position", "verdict"),
    [
        ("coco.getCatIds()", "idx + 1", "crash"),
        ("coco.getCatIds()", "idx", "silent-error"),
        ("chosen()", "idx + 1", "unknown"),
    ],
)
def test_categories_may_be_numbered_outside_the_dataset(project, ids, position, verdict):
    project.write("train.json", coco([10, 20, 30]))
    numbering = f"cat_ids = {ids}\nnames = {{cat_id: {position} for idx, cat_id in enumerate(cat_ids)}}\n"
    result = project.check(detector(project, numbering + BOXES.format(3), "self.names[record['category_id']]"))

    assert result.verdict == verdict
    assert ("inbounds check --data train.json --num-classes 3" in result.text) == (verdict == "unknown")
