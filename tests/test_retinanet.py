import pytest
from conftest import coco


@pytest.mark.parametrize(
    "labels, params, outcome",
    [
        ([0, 263], "", ("clean", [])),
        ([1, {"category_id": 264, "iscrowd": 1}], "", ("crash", [264])),
        ([0, -1], "", ("silent-error", [-1])),
        ([0, 600], "--lr 1 --dataset openimages", ("clean", [])),
    ],
)
def test_mlperf_takes_its_head_from_the_dataset_flag(project, labels, params, outcome):
    name = "openimages" if params else "openimages-mlperf"
    for split in ["train", "validation"]:
        project.write(f"data/{split}/labels/{name}.json", coco(labels))
    project.write("config_a.sh", f"export DGXNGPU=1\nexport DATASET_DIR=${{D:-data}}\nexport EXTRA_PARAMS='{params}'")
    assert project.check("config_a.sh").outcome == outcome
    assert project.check("data").outcome == outcome


@pytest.mark.parametrize(
    "model, labels, outcome",
    [
        ("fasterrcnn_resnet50_fpn", [1, 2], ("clean", [])),
        ("fasterrcnn_resnet50_fpn", [0, 1], ("silent-error", [0])),
        ("fasterrcnn_resnet50_fpn", [1, {"category_id": 3, "bbox": [1, 1, 1, 9]}], ("clean", [])),
        ("ssdlite320_mobilenet_v3_large", [1, -1], ("crash", [-1])),
        ("retinanet_resnet50_fpn", [0, 2], ("clean", [])),
        ("fcos_resnet50_fpn", [0, -9], ("silent-error", [-9])),
    ],
)
def test_the_torchvision_model_decides_what_a_label_means(project, model, labels, outcome):
    args = ["--data", project.write("a.json", coco(labels)), "--set", f"model={model}"]
    assert project.check("--framework", "torchvision", "--num-classes", 3, *args).outcome == outcome
