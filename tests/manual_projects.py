"""For each page of the manual, the files that its examples speak of."""

import shutil
import sys

import numpy as np
from conftest import ROOT

TRAINING = """
import torch
from torch.utils.data import DataLoader, TensorDataset

model = torch.nn.Linear(4, 3).cuda()
for x, y in DataLoader(TensorDataset(torch.rand(4, 4), torch.tensor([0, 1, 2, 3])), 2):
    torch.nn.functional.cross_entropy(model(x.cuda()), y.cuda()).backward()
"""
CLASSIFIER = """
import argparse
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, models

parser = argparse.ArgumentParser()
parser.add_argument("--data-dir")
parser.add_argument("--arch")
args = parser.parse_args()

flowers = datasets.ImageFolder(args.data_dir + "/train")
model = getattr(models, args.arch)()
model.classifier[6] = nn.Linear(4096, 2)

for images, labels in DataLoader(flowers):
    nn.CrossEntropyLoss()(model(images), labels).backward()
"""
# What the Python page's snippets take as given.
PYTHON_NAMES = """
import pandas, torch
frame = pandas.DataFrame({"intent": [0, 11]})
model, ids, DEVICE = torch.nn.Embedding(3, 2), [1, 2], "cpu"
train_loader = val_loader = torch.utils.data.DataLoader([(0.5, 1), (0.5, 2)])
"""


def notebook(source):
    return {"cells": [{"cell_type": "code", "source": source, "metadata": {}}], "metadata": {}, "nbformat": 4}


def masks(project):
    for number in (1, 2, 3):
        project.image(f"masks/{number}.png", np.uint8([number, 255]).repeat(128).reshape(16, 16))


def rtdetr(project):
    shutil.copytree(ROOT / "examples/rtdetr", project.root, dirs_exist_ok=True)
    project.write("crash.log", "IndexError: Target 3 is out of bounds.\n")


def training(project):
    project.write("train.py", TRAINING)
    project.write("train.ipynb", notebook(TRAINING))
    project.write("train.sh", "python train.py\n")
    project.write(".venv/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    project.path(".venv/bin/python").chmod(0o755)


def slurm(project):
    project.write("train.py", TRAINING.replace(".cuda()", ""))
    project.write("bin/srun", '#!/bin/sh\nexec "$@"\n')
    project.path("bin/srun").chmod(0o755)


def tables(project):
    for split in ("train", "val"):
        project.write(f"{split}.csv", "label,speaker\n1,0\n2,4\n3,2\n")
        project.write(f"{split}.bin", np.uint16([464, 3290, 13, 50256]).tobytes())
    project.write("ratings.csv", "user,item\n1,2\n6040,3\n")
    np.save(project.path("rooms/0.npy"), np.arange(14.0).reshape(2, 7))


def scripts(project):
    project.write("train.py", CLASSIFIER)
    for name in ("daisy", "rose", "tulip"):
        project.image(f"flowers/train/{name}/0.png")

    project.write("datasets/helmets/data.yaml", "train: images\nval: images\nnames: [helmet]\n")
    project.image("datasets/helmets/images/0.png")
    project.write("datasets/helmets/labels/0.txt", "1 0.5 0.5 0.2 0.2\n")
    project.write("train.ipynb", notebook("!yolo detect train model=yolo11n.pt data={dataset.location}/data.yaml"))
    project.write("job.sh", "yolo detect train model=yolo11n.pt data=datasets/helmets/data.yaml\n")


FURNISHINGS = {
    "check": [rtdetr],
    "ci": [rtdetr, slurm],
    "explain": [rtdetr],
    "fix": [rtdetr],
    "own-code": [tables, masks],
    "python": [training, masks],
    "rehearse": [training],
    "scripts": [scripts],
}


def furnish(project, page, line):
    """An example that names a path under `examples` is run as from a checkout."""
    if "examples/" in line:
        shutil.copytree(ROOT / "examples", project.root / "examples")

    for add in FURNISHINGS.get(page, []):
        if add is not rtdetr or "examples/" not in line:
            add(project)
