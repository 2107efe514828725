"""An example of each defect that the rules' own examples do not show. A builder's docstring is the message."""

import language_models
import numpy as np
import pytest
from conftest import coco, detectron2, rtdetr

from . import projects
from .projects import BOX, by_lines
from .terminal import Examples
from .test_rules import changed

example = Examples()

MASKS = "{ROI_HEADS: {NUM_CLASSES: 2}, MASK_ON: True}"
OUTLINED = {"category_id": 1, "segmentation": [[4, 4, 20, 4, 20, 20]]}


def with_second(project, model="{ROI_HEADS: {NUM_CLASSES: 2}}", **keys):
    """A detectron2 project whose second annotation has these keys."""
    return detectron2(project, by_lines(coco([OUTLINED, {"category_id": 2, **keys}])), model)


def with_instance_rows(project, rows):
    config = projects.entityseg(project)
    ids = np.ones((20, 20), np.uint8)
    np.savez(project.path("datasets/coco/entity_train2017/0.npz"), map=[ids, ids], bounding_box=rows)
    return config


@example
def area_mismatch(project):
    """an annotation's area disagrees with its box"""
    return changed(project, "annotations", area=900)


@example
def aspect_ratio(project):
    """a box is over 50 times as long as it is wide"""
    images = [{"id": 0, "file_name": "0.png", "width": 900, "height": 900}]
    data = coco([{"category_id": 0, "bbox": [4, 4, 800, 8], "area": 6400}], images=images)
    return project.write("train.json", by_lines(data)) + " --num-classes 1"


@example
def conflicting_annotation_id(project):
    """an annotation is replaced by a later one with the same id"""
    return rtdetr(project, by_lines(coco([0, 1, {"category_id": 2, "id": 1}])))


@example
def degenerate_polygon(project):
    """a polygon has under three points or no area"""
    return changed(project, "annotations", segmentation=[[4, 4, 9, 9]])


@example
def duplicate_file_name(project):
    """a file is listed twice"""
    return changed(project, "images", file_name="0.png")


@example
def duplicate_image_id(project):
    """an image id is repeated"""
    return changed(project, "images", id=0)


@example
def empty_file_name(project):
    """an image has no file name"""
    return changed(project, "images", file_name="")


@example
def empty_folder(project):
    """a class folder has no image that the loader accepts"""
    project.write("data/train/eel/notes.txt", "")
    return projects.class_folders(project, classes=3)


@example
def skipped_suffix(project):
    """every image in a class folder has a suffix that the loader skips"""
    project.write("data/train/eel/a.heic", "")
    return projects.class_folders(project, classes=3)


@example
def empty_label(project):
    """a record has no label"""
    return project.write("train.csv", "text,label\na,0\nb,\nc,1\n") + " --num-classes 2"


@example
def field_count(project):
    """a row has the wrong number of fields"""
    return projects.ultralytics(project, "0 .5 .5 .2\n")


@example
def full_frame_box(project):
    """a box fills its image"""
    return changed(project, "annotations", bbox=[0, 0, 32, 32], area=1024)


@example
def grey_as_colour(project):
    """a mask has several equal channels"""
    return projects.masks(project, [[[0, 0, 0], [1, 1, 1]]], classes=2)


@example
def ignore_flag(project):
    """an annotation has "ignore" set, which the loader refuses"""
    return with_second(project, ignore=1)


@example
def image_size_mismatch(project):
    """an image is not the size that its record declares"""
    return changed(project, "images", width=64) + " --deep"


@example
def instance_data(project):
    """an instance map cannot be used"""
    return with_instance_rows(project, [[0, 0, 19, 19]])


@example
def keypoint_count(project):
    """a record has the wrong number of keypoint values"""
    data = projects.ultralytics(project, BOX, settings="names: [hat, vest]\nkpt_shape: [1, 2]")
    project.write("labels/train/a.txt", "0 .5 .5 .2 .2 .5 .5\n1 .5 .5 .2 .2 .5 .5\n")
    project.write("labels/val/a.txt", "0 .5 .5 .2 .2 .5 .5\n")
    return f"{data} --set task=pose"


@example
def length_undecided(project):
    """a row may outgrow the position table once its template is added"""
    project.write("data/dataset_info.json", {"mine": {"file_name": "mine.json"}})
    project.write("data/mine.json", [{"instruction": "w1", "output": "w2 w3"}])
    model = language_models.model(project)
    return project.write("sft.yaml", f"model_name_or_path: {model}\nstage: sft\ndataset: mine\ncutoff_len: 17\n")


@example
def lossy_mask(project):
    """a mask is a JPEG"""
    project.image("masks/a.png", [[0] * 8] * 8, format="JPEG")
    return "masks --num-classes 2"


@example
def mask_size(project):
    """a mask and its image differ in size"""
    return projects.mmseg(project, [[0, 1, 2]]) + " --deep"


@example
def merged_rows(project):
    """a stray quote joins several rows into one"""
    return project.write("train.tsv", 'text\tlabel\na\t0\n"b\t1\nc"\t0\nd\t1\n') + " --num-classes 2"


@example
def missing_key(project):
    """a record lacks a key that the loader reads"""
    data = coco([1, 2])
    del data["images"][1]["height"]
    return detectron2(project, by_lines(data))


@example
def missing_mask(project):
    """an image has no mask"""
    project.image("images/b.jpg")
    return projects.mmseg(project, [[0, 1, 2]])


@example
def mixed_geometry(project):
    """a file mixes box rows with polygon rows"""
    return projects.ultralytics(project, BOX + "1 .1 .1 .6 .1 .6 .6\n")


@example
def no_outline(project):
    """an annotation has no outline, and the model trains on masks"""
    loading = "pipeline=[dict(type='LoadAnnotations', with_mask=True)]"
    config = projects.mmdet(project, {1: "hat", 2: "vest"}, names="('hat', 'vest')")
    return project.write(config, project.read(config).replace("metainfo=", f"{loading}, metainfo="))


@example
def non_finite(project):
    """a coordinate is NaN, infinite or not a number"""
    return changed(project, "annotations", bbox=[4, 4, float("nan"), 16])


@example
def not_normalised(project):
    """coordinates lie outside 0 to 1"""
    return projects.ultralytics(project, "0 16 16 8 8\n")


@example
def other_separator(project):
    """fields are not separated as the loader expects"""
    return projects.ultralytics(project, "0,.5,.5,.2,.2\n")


@example
def quoted_label(project):
    """a label is a string of digits"""
    return rtdetr(project, by_lines(coco([0, 1, "2"])))


@example
def rle_mask(project):
    """a mask is run-length encoded where the loader takes polygons"""
    return with_second(project, MASKS, segmentation={"size": [32, 32], "counts": [1, 1023]})


@example
def small_image(project):
    """an image is under 10 pixels a side"""
    data = projects.ultralytics(project, BOX)
    project.image("images/train/b.jpg", [[0] * 4] * 4)
    return f"{data} --deep"


@example
def target_length(project):
    """a row does not have one label for each token"""
    row = {"input_ids": [1, 2, 3], "labels": [0, 1]}
    return projects.transformers(project, row, architecture="BertForTokenClassification")


@example
def target_width(project):
    """a list of targets is not as long as the head has outputs"""
    return projects.transformers(project, {"labels": [0.0, 1.0]}, problem_type="multi_label_classification")


@example
def text_image_id(project):
    """an image id is not an integer"""
    images = [{"id": "a", "file_name": "0.png", "width": 32, "height": 32}]
    return rtdetr(project, by_lines(coco([{"category_id": 0, "image_id": "a"}], images=images)), None, "num_classes: 1")


@example
def title_row(project):
    """a title stands above the header"""
    return project.write("train.csv", "Exported on Monday\ntext,label\na,0\nb,1\n") + " --num-classes 2"


@example
def uneven_keypoints(project):
    """the annotations of one image differ in their keypoints"""
    records = [{"category_id": 0, "keypoints": [5, 5, 2]}, {"category_id": 1, "image_id": 0, "keypoints": []}]
    return rtdetr(project, by_lines(coco(records)), None, "num_classes: 2")


@example
def unlisted_folder(project):
    """a folder is not among the classes, and is left out"""
    projects.class_folders(project, "val/eel/1.png")
    project.write("requirements.txt", "ultralytics==8.4.190\n")
    return "-- yolo classify train data=data"


@example
def unused_instances(project):
    """an instance map has more rows than the JSON has annotations"""
    return with_instance_rows(project, [[0, 0, 19, 19, 5, 1, 1]] * 2)


@pytest.mark.parametrize("defect", example)
def test_defect(project, terminal, snapshot, defect):
    shown = terminal.run("check -v " + example[defect](project)).stdout

    assert f"]: {example[defect].__doc__}" in shown
    assert terminal.transcript == snapshot
