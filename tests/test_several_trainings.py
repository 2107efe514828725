"""A script that trains more than once is judged at each call, in every framework that reads scripts."""

import pytest
from conftest import coco, rtdetr
from snapshots import projects

MMDET = """
from mmdet.apis import init_detector
from mmengine import Config
from mmengine.runner import Runner
cfg = Config.fromfile('run.py')
"""
RUN = "Runner.from_cfg(cfg).train()\n"
SHRINK = "cfg.model.bbox_head.num_classes = 1\n"
COMMAND = "!python tools/train.py"


@pytest.mark.parametrize(
    "body, verdict",
    [
        (RUN + RUN, "clean"),
        (RUN + SHRINK + RUN, "crash"),
        (f"for n in [2, 1, 2]:\n    cfg.model.bbox_head.num_classes = n\n    {RUN}", "crash"),
        (RUN + "cfg.train_dataloader.dataset.ann_file = 'absent.json'\n" + RUN, "unknown"),
        (RUN + "Runner.from_cfg(other()).train()", "unknown"),
        ("Runner.from_cfg(other()).train()\n" + SHRINK + RUN, "crash"),
        (RUN + SHRINK + "Runner.from_cfg(cfg).test()", "clean"),
        (f"{SHRINK}cfg.dump('a.py')\ncfg = Config.fromfile('run.py')\ncfg.dump('b.py')\n{COMMAND} a.py", "crash"),
        (f"cfg.dump('a.py')\n{SHRINK}cfg.dump('b.py')\n{COMMAND} a.py", "clean"),
        (f"cfg.dump('a.py')\n{COMMAND} a.py --cfg-options model.bbox_head.num_classes=1", "crash"),
        (f"{SHRINK}cfg.dump('a.py')\nRunner.from_cfg(Config.fromfile('a.py')).train()", "crash"),
    ],
)
def test_openmmlab(project, body, verdict):
    projects.mmdet(project, {1: "hat", 2: "vest"}, names="('hat', 'vest')")
    assert project.check(project.write("train.py", MMDET + body)).verdict == verdict


def test_a_sweep_reports_its_fault_once(project):
    projects.mmdet(project, {1: "hat", 2: "vest"}, names="('hat', 'vest')", classes=1)
    sweep = f"for size in [2, 4]:\n    cfg.train_dataloader.batch_size = size\n    {RUN}"

    assert project.check(project.write("train.py", MMDET + sweep)).only("label-out-of-range")["values"] == [2]


@pytest.mark.parametrize("second, verdict", [([1, 2], "clean"), ([1, 2, 3, 4], "crash")])
def test_a_detectron2_dataset_that_is_registered_anew(project, second, verdict):
    project.write("a.json", coco([1, 2]))
    project.write("b.json", coco(second))
    script = """
        from detectron2.config import get_cfg
        for fold in ['a', 'b']:
            DatasetCatalog.clear()
            register_coco_instances('train', {}, fold + '.json', 'images')
            cfg = get_cfg()
            cfg.DATASETS.TRAIN = ('train',)
            cfg.MODEL.ROI_HEADS.NUM_CLASSES = 2
            DefaultTrainer(cfg).train()
        """
    assert project.check(project.write("train.py", script)).verdict == verdict


@pytest.mark.parametrize("counts, verdict", [((3, 5), "clean"), ((3, 4), "crash"), ((2, 5), "crash")])
def test_each_torchvision_model_has_its_own_dataset(project, counts, verdict):
    project.write("a.json", coco([1, 2]))
    project.write("b.json", coco([1, 2, 3, 4]))
    script = f"""
        from torchvision.models.detection import fasterrcnn_resnet50_fpn
        for labels, count in zip(['a.json', 'b.json'], {counts}):
            loader = DataLoader(CocoDetection('images', labels))
            model = fasterrcnn_resnet50_fpn(num_classes=count)
            for images, targets in loader:
                model(images, targets).backward()
        """
    assert project.check(project.write("train.py", script)).verdict == verdict


@pytest.mark.parametrize(
    "calls, verdict",
    [
        ("train(load(3), 'a.csv')\ntrain(load(4), 'b.csv')", "clean"),
        ("train(load(3), 'a.csv')\ntrain(load(2), 'a.csv')", "crash"),
        ("model = load(3)\ntrain(model, 'a.csv')\ntrain(model, 'b.csv')", "crash"),
    ],
)
def test_transformers(project, calls, verdict):
    projects.transformers_model(project, "BertModel", id2label=None)
    project.write("a.csv", "label\n0\n1\n2\n")
    project.write("b.csv", "label\n0\n1\n2\n3\n")
    script = """\
from datasets import load_dataset
from transformers import AutoModelForSequenceClassification, Trainer
def load(count):
    return AutoModelForSequenceClassification.from_pretrained('model', num_labels=count)
def train(model, file):
    Trainer(model=model, train_dataset=load_dataset('csv', data_files=file)['train']).train()
"""
    assert project.check(project.write("train.py", script + calls)).verdict == verdict


def test_each_command_takes_the_given_data_for_itself(project):
    config = rtdetr(project, coco([0, 1, 2]))
    project.path("train.json").rename(project.path("mine/train.json"))
    project.write("mine/more.json", coco([0, 1, 2]))
    project.path("val.json").unlink()
    project.write("job.sh", f"python train.py -c {config}\npython train.py -c {config} -u num_classes=2\n")

    assert project.check("job.sh", "--data", "mine/more.json").outcome == ("crash", [2])
