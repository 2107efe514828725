"""Small projects for the examples to start from. Each builder returns the arguments that check its project."""

import json
import struct

import numpy as np
from conftest import coco

BOX = "0 .5 .5 .2 .2\n"
REMAP = "num_classes: 3\nremap_mscoco_category: True"


def boxes(*labels):
    return "".join(f"{label} .5 .5 .2 .2\n" for label in labels)


def by_lines(data):
    """COCO with a record on each line, so that excerpts are short."""
    return json.dumps(data, ensure_ascii=False).replace("[{", "[\n{").replace("}, {", "},\n{")


def table(project, labels, classes=3):
    project.write("train.csv", "label\n" + "".join(f"{label}\n" for label in labels))
    return f"train.csv --num-classes {classes}"


def annotations(project, labels, categories=None, classes=3):
    project.write("train.json", by_lines(coco(labels, categories)))
    return f"train.json --num-classes {classes}"


def masks(project, pixels, classes=3):
    project.image("masks/a.png", pixels)
    return f"masks --num-classes {classes}"


def class_folders(project, *names, classes=2):
    for name in ["train/cat/1.png", "train/dog/1.png", "val/cat/1.png", "val/dog/1.png", *names]:
        project.image(f"data/{name}")
    return f"data --num-classes {classes}"


def ultralytics(project, rows, version="8.4.190", settings="names: [hat, vest]"):
    for name, text in {"train/a": boxes(0, 1), "train/b": rows, "val/a": BOX}.items():
        project.image(f"images/{name}.jpg")
        project.write(f"labels/{name}.txt", text)
    project.write("requirements.txt", f"ultralytics=={version}\n")
    return project.write("data.yaml", f"train: images/train\nval: images/val\n{settings}\n")


def mmdet(project, categories, names="('hat', 'vest', 'boot')", classes=2, head="YOLOXHead"):
    project.write("train.json", by_lines(coco(categories, categories)))
    metainfo = f"metainfo=dict(classes={names})" if names else ""
    config = f"""\
        model = dict(bbox_head=dict(type='{head}', num_classes={classes}))
        train_dataloader = dict(dataset=dict(type='CocoDataset', ann_file='train.json',
            {metainfo}))
    """
    return project.write("run.py", config)


def mmseg(project, pixels, head="num_classes=3", auxiliary="None", dataset=""):
    project.image("images/a.jpg")
    project.image("masks/a.png", pixels)
    config = f"""\
        model = dict(decode_head=dict({head}),
            auxiliary_head={auxiliary})
        train_dataloader = dict(dataset=dict(type='BaseSegDataset', {dataset}
            data_prefix=dict(img_path='images', seg_map_path='masks')))
    """
    return project.write("run.py", config)


def transformers_model(project, architecture="BertForSequenceClassification", **settings):
    config = {
        "architectures": [architecture],
        "model_type": "bert",
        "id2label": {"0": "bad", "1": "fair", "2": "good"},
        "vocab_size": 4,
        "type_vocab_size": 1,
        "max_position_embeddings": 5,
        **settings,
    }
    project.write("model/config.json", json.dumps(config, indent=1))


def transformers(project, *rows, **settings):
    transformers_model(project, **settings)
    project.write("train.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    return "model --data train.jsonl"


def safetensors(project, name, rows):
    header = json.dumps({name: {"dtype": "U8", "shape": [rows, 2], "data_offsets": [0, rows * 2]}}).encode()
    return project.write("model.safetensors", struct.pack("<Q", len(header)) + header + bytes(rows * 2))


def super_gradients(
    project, rows, version="3.2.1", transform="DetectionTargetsFormatTransform()", callback="YoloX", loss_classes=2
):
    for split in ["train", "val"]:
        project.write(f"data/{split}/a.txt", rows)
        project.image(f"data/{split}/a.png")
    project.write("requirements.txt", f"super_gradients=={version}\n")
    script = f"""\
        from super_gradients.training import *
        from super_gradients.training import models
        from super_gradients.training.transforms import DetectionRescale, DetectionTargetsFormatTransform
        def loader(split):
            transforms = [DetectionRescale(output_shape=(64, 64)), {transform}]
            data = YoloDarknetFormatDetectionDataset("data", split, split, ["hat", "vest"], transforms=transforms)
            return DataLoader(data)
        params = dict(
            loss=YoloXDetectionLoss(strides=[8], num_classes={loss_classes}),
            valid_metrics_list=[
                DetectionMetrics_050(num_cls=2, post_prediction_callback={callback}PostPredictionCallback())],
            metric_to_watch="mAP@0.50",
        )
        Trainer("x").train(models.get(Models.YOLOX_N, num_classes=2), params, loader("train"), loader("val"))
    """
    return project.write("train.py", script)


def entityseg(project, instance=1):
    """One instance along the top and left edges, which a crop can miss while it keeps the box."""
    ids = np.zeros((20, 20), np.uint8)
    ids[0, :] = ids[:, 0] = 1
    rows = [[0, 0, 19, 19, 5, 1, instance]]
    np.savez_compressed(project.path("datasets/coco/entity_train2017/0.npz"), map=[ids, ids], bounding_box=rows)
    project.write("train.json", by_lines(coco([0])))
    project.write("register.py", "register_coco_instances('parts', {}, 'train.json', 'images')")
    config = """\
        MODEL: {META_ARCHITECTURE: EntityFPN, CONDINST: {CLASS_AGNOSTIC: True}}
        DATASETS: {TRAIN: [parts]}
        INPUT:
          MIN_SIZE_TRAIN: [20]
          CROP: {ENABLED: True, TYPE: absolute_range, SIZE: [10, 10]}
    """
    return project.write("entity.yaml", config)


def mlperf_retinanet(project, labels):
    for split in ["train", "validation"]:
        project.write(f"data/{split}/labels/openimages-mlperf.json", by_lines(coco(labels)))
    return project.write("config_a.sh", "export DGXNGPU=1\nexport DATASET_DIR=data\nexport EXTRA_PARAMS=''\n")


def torchvision(project, labels, model="fasterrcnn_resnet50_fpn"):
    project.write("train.json", by_lines(coco(labels)))
    project.write("train.py", f"from torchvision.models.detection import {model}\nmodel = {model}(num_classes=3)\n")
    return "train.py --data train.json"
