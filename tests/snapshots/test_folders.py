"""Which files each kind of search reads: hidden ones, links, and folders within folders."""

import pytest
from conftest import coco, detectron2, rtdetr

from . import projects
from .projects import boxes, by_lines
from .terminal import Examples

example = Examples()


def littered(project, folder, suffix, write):
    """Puts a file in each odd place. Each gets its own label from 11 up, so the report shows which were read."""
    places = [
        f"{folder}/.hidden",
        f"{folder}/._resource",
        f"{folder}/.ipynb_checkpoints/copy",
        f"{folder}/__MACOSX/copy",
        f"{folder}/nested/deeper/inner",
        "outside/file",
        "outside/folder/linked",
    ]
    for label, place in enumerate(places, 11):
        write(place + suffix, label)

    project.write(f"{folder}/.DS_Store", b"\0\0\0\1Bud1")
    project.path(f"{folder}/link{suffix}").symlink_to(project.root / f"outside/file{suffix}")
    project.path(f"{folder}/linked").symlink_to(project.root / "outside/folder")


def yolo_writer(project):
    return lambda name, label: project.write(name, boxes(label))


def image_writer(project):
    return lambda name, label: project.image(name, [[0, label]], format="PNG")


@example
def yolo_labels(project):
    project.write("data/labels/a.txt", boxes(0, 1))
    littered(project, "data/labels", ".txt", yolo_writer(project))
    return "data --num-classes 2"


@example
def masks(project):
    littered(project, "masks", ".png", image_writer(project))
    return projects.masks(project, [[0, 1, 2]])


@example
def tables(project):
    project.write("data/train.csv", "label\n0\n1\n")
    littered(project, "data", "_train.csv", lambda name, label: project.write(name, f"label\n{label}\n"))
    return "data --num-classes 2"


@example
def ultralytics(project):
    def write(name, label):
        project.write(name, boxes(label))
        project.image(name.replace("labels/", "images/").replace(".txt", ".jpg"))

    littered(project, "labels/train", ".txt", write)
    project.path("images/train/link.jpg").symlink_to(project.root / "outside/file.jpg")
    project.path("images/train/linked").symlink_to(project.root / "outside/folder")
    return projects.ultralytics(project, boxes(1))


@example
def mmseg(project):
    littered(project, "masks", ".png", image_writer(project))
    littered(project, "images", ".jpg", image_writer(project))
    return projects.mmseg(project, [[0, 1, 2]])


@example
def super_gradients(project):
    def write(name, label):
        project.write(name, boxes(label))
        project.image(name.replace(".txt", ".png"))

    littered(project, "data/train", ".txt", write)
    project.path("data/train/link.png").symlink_to("a.png")
    return projects.super_gradients(project, boxes(0, 1))


@example
def class_folders(project):
    littered(project, "data/train", ".png", image_writer(project))
    return projects.class_folders(project)


@example
def class_folders_by_timm(project):
    return class_folders(project) + " --set loader=timm"


@example
def inside_a_class_folder(project):
    littered(project, "data/train/cat", ".png", image_writer(project))
    return projects.class_folders(project)


@example
def inside_a_class_folder_by_timm(project):
    return inside_a_class_folder(project) + " --set loader=timm"


@example
def configs(project):
    rtdetr(project, by_lines(coco([0, 1, 2])))
    text = f"__include__: [{project.root}/configs/data.yml]\n"
    littered(project, "configs", ".yml", lambda name, label: project.write(name, f"{text}num_classes: {label}\n"))
    return "configs"


@example
def registration_in_a_hidden_folder(project):
    config = detectron2(project, by_lines(coco([1, 2])))
    project.path("register.py").rename(project.path(".hidden/register.py"))
    return config


@example
def broken_link(project):
    project.write("labels/a.txt", boxes(0, 1))
    project.path("labels/b.txt").symlink_to("gone.txt")
    return "labels --num-classes 2"


@example
def link_to_a_parent(project):
    project.write("data/labels/a.txt", boxes(0, 1, 7))
    project.path("data/labels/again").symlink_to("..")
    return "data --num-classes 2"


@example
def link_to_a_parent_of_images(project):
    data = projects.ultralytics(project, boxes(1))
    project.path("images/train/again").symlink_to(".")
    return data


@example
def root_is_a_link_to_a_hidden_folder(project):
    project.write(".store/labels/a.txt", boxes(0, 1, 7))
    project.path("data").symlink_to(".store")
    return "data --num-classes 2"


@example
def labels_too_deep(project):
    for folder in ["data", "data/1/2/3/4/5/6/7/8/9"]:
        project.image(f"{folder}/masks/a.png", [[0, 1]])
    return "data --num-classes 2"


@pytest.mark.parametrize("name", example)
def test_folder(project, terminal, snapshot, name):
    terminal.check("-v " + example[name](project))
    assert terminal.transcript == snapshot
