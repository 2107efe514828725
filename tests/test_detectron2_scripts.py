import pytest
from conftest import coco

NAMES = {1: "ant", 2: "bee", 3: "cat"}
REGISTER = """
for split in ["train", "val"]:
    register_coco_instances(split, {}, split + ".json", "images")
"""
OWN_LOADER = """
def load(split):
    boxes = json.load(open(split + ".json"))["annotations"]
    return [{"annotations": [{"bbox": box["bbox"], "category_id": LABEL}]} for box in boxes]

for split in ["train", "val"]:
    DatasetCatalog.register(split, lambda split=split: load(split))
"""
SCRIPT = """
import copy, json, pickle
from detectron2 import model_zoo
from detectron2.config import get_cfg
from detectron2.data import DatasetCatalog, MetadataCatalog
{register}
cfg = get_cfg()
cfg.merge_from_file(model_zoo.get_config_file("COCO-Detection/faster_rcnn_R_50_FPN_3x.yaml"))
cfg.DATASETS.TRAIN = ("train",)
{test}
cfg.MODEL.ROI_HEADS.NUM_CLASSES = 3
{ending}
"""
TRAIN = "DefaultTrainer(cfg).train()"
COUNT = "cfg.MODEL.ROI_HEADS.NUM_CLASSES"
EVALUATING = """
class Scored(DefaultTrainer):
    def build_evaluator(cls, cfg, name):
        return COCOEvaluator(name)
Scored(cfg).train()
"""


def check(project, ending=TRAIN, register=REGISTER, test='cfg.DATASETS.TEST = ("val",)', data=None):
    project.write("train.json", data or coco(NAMES, NAMES))
    project.write("val.json", coco(NAMES, NAMES))
    return project.check(project.write("train.py", SCRIPT.format(register=register, test=test, ending=ending)))


@pytest.mark.parametrize(
    "ending, verdict",
    [
        (TRAIN, "clean"),
        (f"trainer = DefaultTrainer(cfg)\n{COUNT} = 1\ntrainer.train()", "clean"),
        (f"{COUNT} = 1\ntrainer = DefaultTrainer(cfg)\n{COUNT} = 3\ntrainer.train()", "crash"),
        (f"{TRAIN}\n{COUNT} = 1\n{TRAIN}", "crash"),
        (f"other = cfg.clone()\nother.MODEL.ROI_HEADS.NUM_CLASSES = 1\n{TRAIN}", "clean"),
        (f"{COUNT} = 1\nother = cfg.clone()\n{COUNT} = 3\nDefaultTrainer(other).train()", "crash"),
        (f"cfg.merge_from_list(['MODEL.ROI_HEADS.NUM_CLASSES', '1'])\n{TRAIN}", "crash"),
        (f"{COUNT} = len(MetadataCatalog.get('train').thing_classes)\n{TRAIN}", "clean"),
        (f"MetadataCatalog.get('train').set(thing_classes=['ant', 'bee', 'cat'])\n{TRAIN}", "clean"),
        (f"MetadataCatalog.get('train').thing_classes = ['bee', 'ant', 'cat']\n{TRAIN}", "crash"),
        (f"{COUNT} = 80\n{TRAIN}", "clean"),
        (f"{COUNT} = 80\n{EVALUATING}", "crash"),
        (EVALUATING, "clean"),
    ],
)
def test_a_config_is_judged_where_each_trainer_is_made(project, ending, verdict):
    assert check(project, ending).verdict == verdict


def test_the_zoos_test_set_is_opened_after_training(project):
    result = check(project, test="")
    assert (result.verdict, result.errors[0]["message"]) == ("crash", "DATASETS.TEST is still coco_2017_val")
    assert check(project, test="cfg.DATASETS.TEST = ()").verdict == "clean"


@pytest.mark.parametrize(
    "label, verdict",
    [
        ('box["category_id"]', "silent-error"),
        ('box["category_id"] - 1', "clean"),
        ('box["category_id"] + 1', "crash"),
        ("0", "clean"),
        ('table[box["category_id"]]', "unknown"),
    ],
)
def test_nothing_of_the_stock_loader_is_assumed_of_the_users(project, label, verdict):
    data = coco([1, 2, {"category_id": 3, "ignore": 1}], NAMES)
    result = check(project, register=OWN_LOADER.replace("LABEL", label), data=data)
    assert result.verdict == verdict
    assert verdict == "unknown" or "your loader" in result.json["assumes"][0]


RLE = {"category_id": 1, "segmentation": {"size": [32, 32], "counts": [1, 1023]}}
MASKS = "cfg.MODEL.MASK_ON = True\n"


@pytest.mark.parametrize(
    "data, settings, verdict",
    [
        (coco([{"category_id": 1, "ignore": 1}], NAMES), "", "crash"),
        (coco([{"category_id": 1, "ignore": 0}], NAMES), "", "clean"),
        (coco([1], NAMES, images=[{"id": 0, "file_name": "0.png", "width": 32}]), "", "crash"),
        (coco([RLE], NAMES), "", "clean"),
        (coco([RLE], NAMES), MASKS, "crash"),
        (coco([RLE], NAMES), MASKS + "cfg.INPUT.MASK_FORMAT = 'bitmask'\n", "clean"),
        (coco([RLE], NAMES), MASKS + "build_detection_train_loader(cfg, mapper=mine)\n", "clean"),
    ],
)
def test_records_that_the_stock_loader_refuses(project, data, settings, verdict):
    assert check(project, settings + TRAIN, data=data).verdict == verdict


def test_an_architecture_that_code_chooses_is_named_as_that(project):
    result = check(project, f"cfg.MODEL.META_ARCHITECTURE = choose()\n{TRAIN}")
    assert "META_ARCHITECTURE is not known" in result.only("unresolved-setting")["message"]


@pytest.mark.parametrize("key, value", [("area", None), ("iscrowd", None), ("segmentation", [[4, 4, 9, 9]])])
def test_the_evaluator_needs_what_the_loader_does_without(project, key, value):
    outlined = [{"category_id": id, "segmentation": [[4, 4, 20, 4, 20, 20]]} for id in NAMES]
    val = coco(outlined, NAMES)
    del val["annotations"][0][key]
    if value:
        val["annotations"][0][key] = value
    project.write("scored.json", val)

    register = REGISTER + 'register_coco_instances("scored", {}, "scored.json", "images")'
    test = 'cfg.DATASETS.TEST = ("scored",)\ncfg.MODEL.MASK_ON = True'
    for ending, verdict in [(TRAIN, "clean"), (EVALUATING, "crash")]:
        assert check(project, ending, register, test, coco(outlined, NAMES)).verdict == verdict


SMALLER = "other.MODEL.ROI_HEADS.NUM_CLASSES = 1\n"
OWN_TRAINER = """
class Mine(DefaultTrainer):
    def __init__(self, cfg):
        cfg = cfg.clone()
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = 1
        super().__init__(cfg)
"""


@pytest.mark.parametrize(
    "ending, verdict",
    [
        (f"other = copy.deepcopy(cfg)\n{SMALLER}{TRAIN}", "clean"),
        (f"other = copy.deepcopy(cfg)\n{SMALLER}DefaultTrainer(other.clone()).train()", "crash"),
        (f"other = cfg.clone()\n{COUNT} = 1\nDefaultTrainer(other).train()", "clean"),
        (f"other = cfg\n{SMALLER}{TRAIN}", "crash"),
        (f"head = cfg.MODEL.ROI_HEADS.clone()\nhead.NUM_CLASSES = 1\n{TRAIN}", "clean"),
        (f"head = copy.deepcopy(cfg.MODEL.ROI_HEADS)\nhead.NUM_CLASSES = 1\n{TRAIN}", "clean"),
        (f"head = cfg.MODEL.ROI_HEADS\nhead.NUM_CLASSES = 1\n{TRAIN}", "crash"),
        (f"head = cfg.MODEL.ROI_HEADS.clone()\nhead.NUM_CLASSES = 1\ncfg.MODEL.ROI_HEADS = head\n{TRAIN}", "unknown"),
        (f"other = cfg.clone()\n{SMALLER}cfg.merge_from_other_cfg(other)\n{TRAIN}", "crash"),
        (f"cfg.merge_from_other_cfg(overrides())\n{TRAIN}", "unknown"),
        (f"cfg.MODEL.ROI_HEADS.update(NUM_CLASSES=1)\n{TRAIN}", "crash"),
        (f"cfg.MODEL.merge_from_list(['ROI_HEADS.NUM_CLASSES', 1])\n{TRAIN}", "crash"),
        (f"other = pickle.loads(pickle.dumps(cfg))\n{SMALLER}DefaultTrainer(other).train()", "unknown"),
        (f"{TRAIN}\nother = cfg.clone() if ask() else cfg\n{SMALLER}DefaultTrainer(other).train()", "unknown"),
        (f"{OWN_TRAINER}Mine(cfg).train()", "crash"),
        (f"{OWN_TRAINER}Mine(cfg)\n{TRAIN}", "clean"),
    ],
)
def test_a_copy_of_a_config_has_its_own_changes(project, ending, verdict):
    assert check(project, ending).verdict == verdict


def voc(project, *names):
    box = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
    for name in names:
        project.image(f"voc/JPEGImages/{name}.jpg")
        size = "<size><width>32</width><height>32</height></size>"
        project.write(
            f"voc/Annotations/{name}.xml", f"<annotation>{size}<object><name>{name}</name>{box}</object></annotation>"
        )
    project.write("voc/ImageSets/Main/train.txt", "\n".join(names) + "\n")


@pytest.mark.parametrize(
    "register",
    [
        "register_pascal_voc('train', 'voc', 'train', 2012, class_names=NAMES)",
        "DatasetCatalog.register('train', lambda: load_voc_instances('voc', 'train', NAMES))",
    ],
)
@pytest.mark.parametrize(
    "names, verdict",
    [
        ("('ant', 'bee', 'cat')", "clean"),
        ("['ant', 'bee']", "crash"),
        ("['none', 'ant', 'bee', 'cat']", "silent-error"),
        ("['none', 'other', 'ant', 'bee', 'cat']", "crash"),
        ("read_names()", "unknown"),
    ],
)
def test_voc_labels_are_looked_up_in_class_names(project, register, names, verdict):
    voc(project, "ant", "bee", "cat")
    result = check(project, register=register.replace("NAMES", names), test="cfg.DATASETS.TEST = ()")

    assert result.verdict == verdict
    assert verdict != "unknown" or "class_names" in result.only("unresolved-setting")["message"]


def test_a_head_may_be_sized_by_vocs_class_names(project):
    voc(project, "ant", "bee")
    register = "register_pascal_voc('train', 'voc', 'train', 2012, ['ant', 'bee'])"
    ending = f"{COUNT} = len(MetadataCatalog.get('train').thing_classes)\n{TRAIN}"

    result = check(project, ending, register, "cfg.DATASETS.TEST = ()")
    assert (result.verdict, result.json["num_classes"]) == ("clean", 2)


WRAPPED_LOADER = """
from detectron2.config import get_cfg
from detectron2.data import DatasetCatalog
from detectron2.data.datasets import load_coco_json
from detectron2.engine import DefaultTrainer

def parts():
    records = load_coco_json("train.json", "images", "parts")
    for record in records:
        {}
    return records

DatasetCatalog.register("parts", parts)
cfg = get_cfg()
cfg.DATASETS.TRAIN = ("parts",)
cfg.MODEL.ROI_HEADS.NUM_CLASSES = 2
DefaultTrainer(cfg).train()
"""


@pytest.mark.parametrize(
    "edit, verdict",
    [
        ("record['file_name'] = moved(record)", "crash"),
        ("record['annotations'] = [box for box in record['annotations'] if box['category_id'] < 2]", "unknown"),
        ("for box in record['annotations']: box['category_id'] //= 2", "unknown"),
    ],
)
def test_labels_that_are_changed_after_the_stock_loader_are_unknown(project, edit, verdict):
    project.write("train.json", coco([1, 2, 3, 4]))
    assert project.check(project.write("train.py", WRAPPED_LOADER.format(edit))).verdict == verdict


@pytest.mark.parametrize("test_sets, is_said_to_run", [("()", True), ("('unregistered',)", False)])
def test_a_silent_error_is_said_to_run_only_if_all_was_checked(project, test_sets, is_said_to_run):
    project.write("train.json", coco([1, 2, 3]))
    script = WRAPPED_LOADER.format("pass").replace(
        "DefaultTrainer(cfg)", f"cfg.DATASETS.TEST = {test_sets}\nDefaultTrainer(cfg)"
    )
    verdict = project.run("check", project.write("train.py", script)).stdout.splitlines()[-1]

    assert verdict.startswith("silent-error") and ("it runs" in verdict) == is_said_to_run
