"""YOLOX: an experiment's own loaders feed its model, and its evaluator names a prediction of each class."""

import sys
import types

from .. import coco
from ..project import NAMES

PACKAGES = ["yolox"]

OWN_LOADER = """
    def get_eval_loader(self, batch_size, is_distributed, testdev=False, legacy=False):
        import torch
        from yolox.data import COCODataset, ValTransform

        dataset = COCODataset(self.data_dir, "held_out.json", "val2017", self.test_size, preproc=ValTransform())
        return torch.utils.data.DataLoader(dataset, batch_size)
"""


def generate(project):
    names = project.class_names()
    first, step = project.rng.choice([(1, 1), (1, 1), (0, 1), (3, 7)])
    coco.write(project, names, list(range(first, 99, step))[: len(names)])

    shape = project.unusual("stock-paths", "count-on-launch-line", "count-from-names", "own-eval-loader")
    root = "datasets/COCO" if shape == "stock-paths" else "data"
    files = {split: f"instances_{split}2017.json" if root != "data" else f"{split}.json" for split in ["train", "val"]}
    settings = {"data_dir": repr(root), "train_ann": repr(files["train"]), "val_ann": repr(files["val"])}
    if shape == "stock-paths":
        settings = {}
    if shape == "own-eval-loader":
        files["val"] = "held_out.json"

    for split, file in files.items():
        project.path(f"data/{split}.json").rename(project.path(f"{root}/annotations/{file}"))
        project.path(f"data/{split}").rename(project.path(f"{root}/{split}2017"))

    fault = project.fault("one-class-short", "one-class-over", "count-left-at-80")
    count = len(names) + {"one-class-short": -1, "one-class-over": 1}.get(fault, 0)
    overrides = ["num_classes", str(count)] if shape == "count-on-launch-line" else []
    if fault != "count-left-at-80" and not overrides:
        settings["num_classes"] = f"len({NAMES[:count]})" if shape == "count-from-names" else count

    lines = "".join(f"        self.{key} = {value}\n" for key, value in settings.items())
    head = (
        "from yolox.exp import Exp as Base\n\nclass Exp(Base):\n    def __init__(self):\n        super().__init__()\n"
    )
    project.write("exp.py", head + lines + (OWN_LOADER if shape == "own-eval-loader" else ""))

    project.arguments = ["--", "python", "tools/train.py", "-f", "exp.py", "-b", "2", *overrides]
    project.facts = {"overrides": overrides}


def start():
    # It only counts a model's operations.
    sys.modules["thop"] = types.SimpleNamespace(profile=None)

    import yolox.data.datasets.coco
    import yolox.evaluators
    import yolox.models

    # The stock datasets folder lies beside the package, which is the project's own in a clone.
    yolox.data.datasets.coco.get_yolox_datadir = lambda: "datasets"


def judge(facts):
    import torch
    from yolox.exp import get_exp

    experiment = get_exp("exp.py")
    experiment.merge(facts["overrides"])
    experiment.depth, experiment.width, experiment.data_num_workers = 0.1, 1 / 32, 0
    experiment.input_size = experiment.test_size = (64, 64)

    # The last epochs have no mosaic, so that every box reaches the loss.
    train = experiment.get_data_loader(2, False, no_aug=True).dataset
    samples = [train[(False, index)] for index in range(len(train))]
    images, targets = (torch.stack([torch.as_tensor(sample[part]) for sample in samples]) for part in [0, 1])
    experiment.get_model()(images, targets)

    evaluator = experiment.get_evaluator(2, False)
    predictions = torch.ones(experiment.num_classes, 7)
    predictions[:, 6] = torch.arange(experiment.num_classes)
    for _, _, sizes, ids in evaluator.dataloader:
        evaluator.convert_to_coco_format([predictions.clone() for _ in ids], sizes, ids)

    yield from mislabelled(train._dataset, evaluator.dataloader.dataset)


def mislabelled(*datasets):
    indices = {}
    for dataset in datasets:
        for index, category in enumerate(dataset.class_ids):
            name = dataset.coco.cats[category]["name"]
            if indices.setdefault(name, index) != index:
                yield f"{name} has two indices"

        for annotation in dataset.coco.dataset["annotations"]:
            if dataset.coco.anns[annotation["id"]] is not annotation:
                yield "an annotation is replaced by another with its id"
