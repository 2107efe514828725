"""Rehearses the frameworks that `scripts/agreement --install` brings. CI runs this file by name after that."""

import json
import os
import sys
from pathlib import Path

import pytest
from conftest import ROOT, coco
from rehearsing import PRELUDE

HOME = Path(os.environ.get("AGREEMENT_HOME", ROOT / ".venv-agreement"))
PACKAGES = HOME / "packages/lib/python3/site-packages"


def rehearse(project, script, python=sys.executable, **variables):
    project.write("train.py", script)
    packages = {"PYTHONPATH": str(PACKAGES)} if python == sys.executable else {}
    arguments = ["--no-fence", "--format", "json", "--time-limit", "4m", "--python", python, "train.py"]

    report = json.loads(project.run("rehearse", *arguments, env={**packages, **variables}).stdout)
    report["coverage"] = [(entry["seen"], entry["samples"]) for entry in report["coverage"]]
    report["gaps"] = [gap["message"] for gap in report["gaps"]]
    report["samples"] = [sample for fault in report["faults"] for sample in fault["samples"]]
    return report


@pytest.mark.parametrize(("label", "verdict"), [(2, "clean"), (3, "unknown")])
def test_images_that_ultralytics_drops_for_their_classes_are_a_gap(project, label, verdict):
    for n in range(6):
        project.image(f"images/{n}.png")
        project.write(f"labels/{n}.txt", f"{label if n in (1, 4) else n % 3} 0.5 0.5 0.5 0.5\n")
    project.write("data.yaml", "train: images\nval: images\nnames: [a, b, c]\n")

    script = """
        from ultralytics import YOLO
        YOLO("yolo11n.yaml").train(data="data.yaml", imgsz=32, batch=6, epochs=900, device=0, workers=0, plots=False)
    """
    quiet = {"YOLO_VERBOSE": "false", "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    report = rehearse(project, script, YOLO_CONFIG_DIR=str(project.root), **quiet)

    assert report["verdict"] == verdict, report
    dropped = "leaves out 2 images for them: images/1.png (class 3), images/4.png (class 3)"
    assert [gap.endswith(dropped) for gap in report["gaps"]] == [True] * (label == 3)


@pytest.mark.parametrize(
    "loop", ["by_epoch=False, max_iters=10**6, val_interval=10**5", "by_epoch=True, max_epochs=10**5, val_interval=3"]
)
def test_mmengine_validates_and_ends_by_itself(project, loop):
    script = f"""
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel
from mmengine.runner import Runner

class Classifier(BaseModel):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 5)

    def forward(self, x, y, mode):
        loss = F.cross_entropy(self.head(x), y)
        return dict(loss=loss) if mode == "loss" else [loss]

class Silent(BaseMetric):
    process = lambda self, *_, **__: None
    compute_metrics = lambda self, _: dict()

Runner(
    Classifier(), "out", DataLoader(labelled(60, 5, {{41: 5}}), 20), DataLoader(labelled(20, 5, {{7: 5}}), 20),
    train_cfg=dict({loop}), val_cfg=dict(), val_evaluator=[Silent()], default_hooks=dict(checkpoint=None),
    optim_wrapper=dict(type="AmpOptimWrapper", optimizer=dict(type="SGD", lr=0.1)),
).train()
"""
    report = rehearse(project, PRELUDE + script)

    assert (report["gaps"], sorted(sample["index"] for sample in report["samples"])) == ([], [7, 41])
    assert report["coverage"] == [(60, 60), (20, 20)]
    assert not any("was stopped" in sentence for sentence in report["assumes"])


def test_timm_prefetches_to_a_gpu_that_is_not_there(project):
    for n in range(12):
        project.image(f"data/{'z' if n == 5 else n % 3}/{n}.png")

    script = """
        import timm, timm.data, timm.loss
        model = timm.create_model("resnet10t", num_classes=3).cuda()
        loader = timm.data.create_loader(timm.data.create_dataset("", "data"), (3, 32, 32), 4, is_training=True)
        for images, labels in loader:
            timm.loss.LabelSmoothingCrossEntropy()(model(images), labels).backward()
    """
    report = rehearse(project, script)
    assert (report["gaps"], [Path(sample["file"]).name for sample in report["samples"]]) == ([], ["5.png"])


def test_detectron2_leaves_its_loop_once_the_data_is_read(project):
    project.write("train.json", coco([1, 2, 1, 4, 2, 1], categories=[1, 2, 3, 4]))
    for n in range(6):
        project.image(f"{n}.png")

    script = """
        from detectron2.config import get_cfg
        from detectron2.data.datasets import register_coco_instances
        from detectron2.engine import DefaultTrainer

        register_coco_instances("own", {}, "train.json", ".")
        cfg = get_cfg()
        cfg.DATASETS.TRAIN, cfg.MODEL.ROI_HEADS.NUM_CLASSES = ("own",), 2
        cfg.INPUT.MIN_SIZE_TRAIN, cfg.DATALOADER.NUM_WORKERS = (32,), 0
        cfg.SOLVER.IMS_PER_BATCH, cfg.SOLVER.AMP.ENABLED = 3, True
        DefaultTrainer(cfg).train()
    """
    report = rehearse(project, script, HOME / "detectron2/bin/python")
    assert (report["gaps"], [Path(sample["file"]).name for sample in report["samples"]]) == ([], ["3.png"])
    assert report["coverage"] == [(6, 6)]
