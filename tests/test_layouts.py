"""Folders laid out as well-known datasets are. The labels are found, and nothing else is taken for them."""

import json

import nibabel
import numpy as np
import pytest
from conftest import coco


def photo(project, name, label):
    project.image(name, np.full((32, 32, 3), [40, 90, 200], np.uint8))


def mask(project, name, label):
    project.image(name, np.resize(np.array([0, 1, 2, label], np.uint8), (32, 32)))


def plain_mask(project, name, label):
    mask(project, name, 0)


def volume(values):
    return lambda project, name, label: nibabel.Nifti1Image(np.array([[values(label)]], "i2"), np.eye(4)).to_filename(
        project.path(name)
    )


def array(values):
    return lambda project, name, label: np.save(project.path(name), np.array(values(label)))


def text(template):
    return lambda project, name, label: project.write(name, template.replace("LABEL", str(label)))


def instances(project, name, label):
    project.write(name, coco([0, 1, 2, label]))


scan, outline = volume(lambda _: [300, -80]), volume(lambda label: [0, 1, label])
boxes = text("0 .5 .5 .2 .2\nLABEL .3 .3 .1 .1\n")
captions = text(json.dumps({"images": [{"id": 1}], "annotations": [{"id": 1, "image_id": 1, "caption": "a cat"}]}))
unlabelled_coco = text(json.dumps({"images": [{"id": 1, "file_name": "1.jpg"}], "categories": []}))

LAYOUTS = {
    "masks beside a class list": {
        "images/1.jpg": photo,
        "masks/1.png": mask,
        "classes.csv": text("name,id\na,0\nb,1\n"),
    },
    "masks beside lists of ids": {"images/11.jpg": photo, "masks/11.png": mask, "train.txt": text("11\n12\n")},
    "masks beside metadata": {"images/1.jpg": photo, "masks/1.png": mask, "metadata.csv": text("file,age\n1.jpg,61\n")},
    "masks beside a label map": {
        "JPEGImages/1.jpg": photo,
        "SegmentationClass/1.png": mask,
        "labelmap.txt": text("background:0,0,0::\ncat:128,0,0::\n"),
    },
    "yolo beside a category list": {
        "images/train/1.jpg": photo,
        "labels/train/1.txt": boxes,
        "category_id.txt": text("cat 0\ndog 1\n"),
    },
    "roboflow": {
        "train/images/1.jpg": photo,
        "train/labels/1.txt": text("1 .5 .5 .2 .2\n"),
        "valid/images/2.jpg": photo,
        "valid/labels/2.txt": boxes,
        "README.roboflow.txt": text("Exported in 2024\n"),
    },
    "darknet": {"1.jpg": photo, "1.txt": boxes, "2.jpg": photo, "2.txt": boxes, "classes.txt": text("a\nb\nc\n")},
    "loveda": {
        f"{split}/{scene}/{folder}/1.png": write
        for split in ["Train", "Val"]
        for scene in ["Rural", "Urban"]
        for folder, write in [("images_png", photo), ("masks_png", mask)]
    },
    "isic": {"Task1_Training_Input/a.jpg": photo, "Task1_Training_GroundTruth/a_segmentation.png": mask},
    "drive": {"training/images/21_training.tif": photo, "training/1st_manual/21_manual1.png": mask},
    "ade20k": {"images/training/a.jpg": photo, "annotations/training/a.png": mask},
    "camvid": {"train/a.png": photo, "trainannot/a.png": mask, "val/b.png": photo, "valannot/b.png": mask},
    "cityscapes": {
        f"{folder}/train/{city}/{city}_0_{ending}.png": write
        for city in ["aachen", "ulm"]
        for folder, ending, write in [
            ("leftImg8bit", "leftImg8bit", photo),
            ("gtFine", "gtFine_color", photo),
            ("gtFine", "gtFine_labelIds", photo),
            ("gtFine", "gtFine_labelTrainIds", mask),
        ]
    },
    "masks within the images": {"images/a/1.jpg": photo, "images/a/masks/1.png": mask, "masks/2.png": plain_mask},
    "a preview above the folders": {"preview.png": photo, "images/1.jpg": photo, "masks/1.png": mask},
    "weights beside a table": {
        "train.csv": text("label\nLABEL\n"),
        **{name: text(".") for name in ["label_encoder.pkl", "pretrained_mask_rcnn.h5", "train_features.pkl"]},
    },
    "deepglobe": {"train/1_sat.jpg": photo, "train/1_mask.png": mask},
    "brats": {f"p{n}/p{n}_{kind}.nii.gz": write for n in [1, 2] for kind, write in [("t1", scan), ("seg", outline)]},
    "decathlon": {
        "imagesTr/a.nii.gz": scan,
        "labelsTr/a.nii.gz": outline,
        "imagesTs/b.nii.gz": scan,
        "dataset.json": text('{"labels": {"0": "background"}}'),
    },
    "a folder for each patient": {
        f"p{n}/{name}.png": write for n in range(4) for name, write in [("image", photo), ("mask", mask)]
    },
    "geotiff with sidecars": {"masks/a.tif": mask, "masks/a.tif.aux.xml": text("<PAMDataset/>")},
    "a project": {"train.py": text("import torch"), "data/train.csv": text("label\nLABEL\n"), "runs/1/plot.png": photo},
    "a table beside metadata": {"train.csv": text("file,label\na,LABEL\n"), "meta.csv": text("file,age\na,61\n")},
    "a table with the columns of a split": {
        "train.csv": text("f,digit\na,0\n"),
        "more.csv": text("f,digit\na,LABEL\n"),
    },
    "licence plates": {"train.csv": text("label\n0\n"), "license_plates.csv": text("label\nLABEL\n")},
    "one odd folder among many": {
        **{f"p{n}/{name}.png": write for n in range(40) for name, write in [("image", photo), ("mask", plain_mask)]},
        "q/image.png": photo,
        "q/label.png": mask,
    },
    "folds": {"train.csv": text("a.jpg,0\n"), "fold1.csv": text("a.jpg,LABEL\n")},
    "a split named like a side file": {"train_info.csv": text("label\nLABEL\n"), "val.csv": text("label\n0\n")},
    "lits": {"volume-0.nii": scan, "segmentation-0.nii": outline},
    "coco 2017": {
        "train2017/0.png": photo,
        "val2017/0.png": photo,
        "annotations/instances_train2017.json": instances,
        "annotations/instances_val2017.json": instances,
        "annotations/captions_train2017.json": captions,
        "annotations/image_info_test2017.json": unlabelled_coco,
    },
    "kaggle": {
        "train.csv": text("id,label\n100,0\n101,LABEL\n"),
        "test.csv": text("id,text\n102,a\n"),
        "sample_submission.csv": text("id,label\n102,99\n"),
        "train_images/100.png": photo,
    },
    "glue": {
        "train.tsv": text("sentence\tlabel\na, b\t0\nc, d\tLABEL\n"),
        "test.tsv": text("sentence\tlabel\nx\t-1\n"),
    },
    "arrays": {
        "X_train.npy": array(lambda _: [50, 60]),
        "y_train.npy": array(lambda label: [0, label]),
        "X_test.npy": array(lambda _: [70]),
    },
    "lists": {
        "images/a.jpg": photo,
        "train.txt": text("images/a.jpg 0\n"),
        "val.txt": text("images/a.jpg LABEL\n"),
        "classes.txt": text("cat\ndog\n"),
    },
}


def lay_out(project, files, label):
    for name, write in files.items():
        write(project, f"data/{name}", label)


@pytest.mark.parametrize("label, outcome", [(2, ("clean", [])), (7, ("crash", [7]))], ids=["healthy", "faulty"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_the_labels_are_found(project, name, label, outcome):
    lay_out(project, LAYOUTS[name], label)
    result = project.check("data", "--num-classes", 3)
    assert result.outcome == outcome, result.text


@pytest.mark.parametrize("name", ["cityscapes", "brats", "lits", "deepglobe", "masks beside a class list"])
def test_asking_for_masks_does_not_make_masks_of_the_images(project, name):
    lay_out(project, LAYOUTS[name], 7)
    assert project.check("data", "--labels", "masks", "--num-classes", 3).outcome == ("crash", [7])


def test_no_table_is_missed_among_thousands_of_images(project):
    for number in range(6000):
        project.write(f"data/{number}.jpg", b"")
    tables = [project.write(f"data/train_{number}.csv", "label\n0\n") for number in range(10)]
    assert sum(split["labels"] for split in project.check("data", "--num-classes", 3).json["splits"]) == len(tables)


@pytest.mark.parametrize(
    "files, split",
    [
        ({"train/masks/a.png": mask, "val/outlines/a.png": mask}, "data/val"),
        ({"labels/train/a.txt": boxes, "labels/val/1.txt": text("7 .5 .5 .1")}, "data/labels/val"),
        ({"images/a.png": photo, "masks/a.png": mask, "round2/b.png": mask}, "data/round2"),
        ({"masks/a.png": mask, "round2/b.jpg": mask}, "data/round2"),
        ({"masks/a.png": mask, "masks/b.nrrd": text("NRRD0004")}, "data/masks/b.nrrd"),
        ({"masks/train/a.png": mask, "masks/train/b.webp": mask}, "data/masks/train/b.webp"),
        ({"train.csv": text("label\n0\n"), "val.xlsx": text("PK")}, "data/val.xlsx"),
        ({"train.csv": text("label\n0\n"), "val_labels.pkl": text(".")}, "data/val_labels.pkl"),
        ({"labels/a.txt": boxes, "labels/b.txt": boxes, "labels/val.csv": text("label\n9\n")}, "data"),
        ({"masks/a.png": mask, "masks/more/val.csv": text("label\n9\n")}, "data"),
        ({"1.jpg": photo, "1.txt": boxes, "masks/1.png": mask}, "data"),
        ({"masks/a.png": mask, "1/2/3/4/5/6/7/8/9/masks/a.png": mask}, "data/1/2/3/4/5/6/7/8/9"),
    ],
)
def test_a_folder_that_may_hold_unread_labels_is_not_clean(project, files, split):
    lay_out(project, files, 2)
    result = project.check("data", "--num-classes", 3)
    assert (result.verdict, result.only("unresolved-setting")["locations"][0]["path"]) == ("unknown", split)


@pytest.mark.parametrize("labels", [{"masks/a.png": mask}, {"train.csv": text("label\n0\n")}], ids=["masks", "table"])
def test_pictures_that_were_passed_over_are_named(project, labels):
    lay_out(project, {**labels, "round2/b.png": photo, "images/a.png": photo}, 2)
    result = project.check("data", "--num-classes", 3)
    assert result.verdict == "clean"
    assert sum("pictures in data/round2 were not taken for masks" in note for note in result.json["notes"]) == 1


def test_a_link_back_to_the_root_is_not_followed(project):
    project.write("data/train.csv", "label\n0\n")
    project.path("data/again").symlink_to(".")
    result = project.check("data", "--num-classes", 3)
    assert (result.verdict, [split["labels"] for split in result.json["splits"]]) == ("clean", [1])


def test_labels_of_two_kinds_need_a_choice(project):
    voc = text("<annotation><object><name>0</name></object></annotation>")
    lay_out(project, {"JPEGImages/1.jpg": photo, "Annotations/1.xml": voc, "SegmentationClass/1.png": mask}, 7)
    result = project.check("data", "--num-classes", 3)
    assert result.verdict == "unknown"
    assert all(f"--labels {kind}" in result.only("unresolved-setting")["help"] for kind in ["voc", "masks"])
    assert project.check("data", "--labels", "voc", "--num-classes", 3).verdict == "clean"
    assert project.check("data", "--labels", "masks", "--num-classes", 3).outcome == ("crash", [7])


@pytest.mark.parametrize(
    "files",
    [
        {"images/pie/1.jpg": photo, "images/soup/2.jpg": photo, "meta/train.txt": text("pie/1\nsoup/2\n")},
        {"images/a/1.jpg": photo, "bounding_boxes.txt": text("1 60 27 325 304\n"), "images.txt": text("1 a/1.jpg\n")},
    ],
    ids=["food-101", "cub"],
)
def test_a_root_without_evident_labels_is_unknown(project, files):
    lay_out(project, files, 0)
    result = project.check("data", "--num-classes", 1)
    assert result.verdict == "unknown", result.text


@pytest.mark.parametrize("train, unsorted", [("Train", "Test"), ("seg_train", "seg_pred")])
def test_a_folder_without_classes_is_no_split(project, train, unsorted):
    lay_out(project, {f"{train}/0/a.jpg": photo, f"{train}/1/a.jpg": photo, f"{unsorted}/a.jpg": photo}, 0)
    assert [project.check("data", "--num-classes", count).verdict for count in [2, 1]] == ["clean", "crash"]


@pytest.mark.parametrize("table", ["file,age,diagnosis\na,61,flu", "file,fold\na,4", "id,text\n9,a", "text,index\na,9"])
def test_a_number_is_not_a_label_for_being_the_only_one(project, table):
    name = project.write("train.csv", table)
    result = project.check(name, "--num-classes", 3)
    assert (result.verdict, "--column" in result.text) == ("unknown", True)
    project.run("fix", name, "--num-classes", 3, "--apply")
    assert project.read(name) == table


def test_an_id_that_is_no_category_is_not_renumbered_into_one(project):
    name = project.write("a.json", coco([0, 1, 9], categories=[0, 1, 2]))
    before = project.snapshot()
    assert project.check(name, "--num-classes", 3).outcome == ("crash", [9])
    assert project.run("fix", name, "--num-classes", 3, "--apply").returncode == 1
    assert project.snapshot() == before
