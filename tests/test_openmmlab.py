import numpy as np
import pytest
from conftest import coco

DETECTOR = """
n = 2
model = dict(bbox_head=dict(type='RetinaHead', num_classes=n, keep=1))
train_dataloader = dict(dataset=dict(type='RepeatDataset', dataset=dict(
    type='CocoDataset', data_root='./', ann_file='a.json', metainfo=dict(classes=('hat', 'vest', 'boot')))))
"""
SEGMENTOR = """
model = dict(decode_head=dict(num_classes=3, loss_decode=dict()), auxiliary_head=[dict(num_classes=3)])
train_dataloader = dict(dataset=dict(type='BaseSegDataset', data_prefix=dict(img_path='i', seg_map_path='m')))
"""


def detector(project, child, labels=(900, 42, 7)):
    project.write("a.json", coco(labels, {900: "hat", 42: "vest", 7: "boot"}))
    project.write("base.py", DETECTOR)
    return project.write("run.py", f"_base_ = ['base.py']\n{child}\n")


@pytest.mark.parametrize(
    "child, size",
    [
        ("n = 3", 2),
        ("model = dict(bbox_head=dict(num_classes=3))", 3),
        ("model = dict(bbox_head=dict(_delete_=True, num_classes={{_base_.n}} + 2))", 4),
        ("_base_.model.bbox_head.num_classes = len(_base_.train_dataloader.dataset.dataset.metainfo['classes'])", 3),
        ("_base_.model.update(bbox_head=dict(other=1))", 2),
        ("model = dict(bbox_head=dict(num_classes={{'$INBOUNDS_UNSET:5'}}))", 5),
        ("import os\nmodel = dict(bbox_head=dict(num_classes=os.system('touch ran')))", None),
    ],
)
def test_configs_resolve_as_mmengine_resolves_them(project, child, size):
    assert project.check(detector(project, child)).json["num_classes"] == size
    assert not project.path("ran").exists()


def test_the_import_dialect_and_cfg_options(project):
    detector(project, "")
    project.write("run.py", "with read_base():\n    from .base import *\nmodel.update(bbox_head=dict(num_classes=3))")
    assert project.check("run.py").verdict == "clean"
    options = ["--cfg-options", "model.bbox_head.num_classes=1"]
    assert project.check("--", "python", "tools/train.py", "run.py", *options).outcome == ("crash", [7, 42])


@pytest.mark.parametrize(
    "option, outcome",
    [
        ("model.keep=1", ("silent-error", [7])),
        ("model.bbox_head.type=YOLOXHead", ("crash", [7])),
        ("train_dataloader.dataset.dataset.metainfo.classes=hat,boot", ("clean", [])),
        ("train_dataloader.dataset.dataset.metainfo.classes=hat,Boot", ("silent-error", [7, 42])),
    ],
)
def test_categories_are_matched_by_name_in_the_files_order(project, option, outcome):
    assert project.check(detector(project, ""), "--set", option).outcome == outcome


@pytest.mark.parametrize(
    "pixels, options, outcome",
    [
        ([[0, 2, 255]], [], ("clean", [])),
        ([[0, 3]], [], ("crash", [3])),
        ([[0, 1, 3]], ["train_dataloader.dataset.reduce_zero_label=True"], ("clean", [])),
        ([[0, 1, 2]], ["train_dataloader.dataset.reduce_zero_label=True"], ("silent-error", [0])),
        ([[0, 2]], ["model.auxiliary_head.0.num_classes=2"], ("crash", [2])),
        ([[1, 255]], ["model.decode_head.ignore_index=0"], ("crash", [255])),
        ([[1, 255]], ["model.decode_head.loss_decode.class_weight=1,1,2"], ("crash", [255])),
        ([[1, 5]], ["model.decode_head.loss_decode.type=DiceLoss", "model.auxiliary_head=None"], ("silent-error", [5])),
        ([[[1, 1, 1]]], [], ("crash", [])),
        (
            [[1]],
            ["model.decode_head.type=SideAdapterCLIPHead", "model.decode_head.loss_decode.class_weight=1,1,1,1"],
            ("clean", []),
        ),
        (np.array([[1, 65535]], np.uint16), [], ("clean", [])),
        (
            [[8, 12, 15]],
            ["train_dataloader.dataset.type=PascalVOCDataset", "train_dataloader.dataset.metainfo.classes=cat,dog"],
            ("clean", []),
        ),
    ],
)
def test_masks_against_every_head(project, pixels, options, outcome):
    project.image("i/a.jpg")
    project.image("m/a.png", pixels)
    project.image("m/unused.png", [[99]])
    args = [word for option in options for word in ("--set", option)]
    assert project.check(project.write("run.py", SEGMENTOR), *args).outcome == outcome


def test_the_photos_of_a_dataset_that_is_named_for_its_masks_are_not_masks(project):
    project.image("Melon_Masks/img_dir/train/a.png", [[[9, 8, 7]]])
    project.image("Melon_Masks/ann_dir/train/a.png", [[0, 1]])
    config = project.write("run.py", SEGMENTOR)
    result = project.check(config, "--set", "train_dataloader.dataset.type=Melons", "--data", "Melon_Masks")
    assert result.verdict == "clean"


def test_the_copies_that_mmengine_leaves_in_any_folder_are_passed_over(project):
    project.image("i/a.jpg")
    project.image("m/a.png", [[0, 1]])
    project.write("run.py", SEGMENTOR)
    for copy in ["exp/run.py", "exp/20240101_120000/vis_data/config.py"]:
        project.write(copy, project.read("run.py") + "\nwork_dir = 'exp'\n")
    result = project.check()
    assert (result.verdict, "configs" in result.json) == ("clean", False)


def segmentor(project, head, pixels):
    project.image("i/a.jpg")
    project.image("m/a.png", pixels)
    project.write("base.py", SEGMENTOR)
    return project.write("run.py", f"_base_ = ['base.py']\nmodel = dict(auxiliary_head=None, {head})\n")


@pytest.mark.parametrize(
    "head",
    [
        "num_classes=2, out_channels=1",
        "num_classes=3, out_channels=1",
        "num_classes=2, loss_decode=dict(class_weight=[1, 2])",
    ],
)
def test_a_head_is_not_raised_where_that_would_still_crash(project, head):
    config = segmentor(project, f"decode_head=dict({head})", [[0, 1, 2]])
    before = project.snapshot()
    assert project.check(config).outcome == ("crash", [2])
    assert (project.run("fix", config, "--apply").returncode, project.snapshot()) == (1, before)


def test_out_channels_is_raised_with_the_head(project):
    config = segmentor(project, "decode_head=dict(num_classes=2, out_channels=2)", [[0, 1, 2]])
    assert project.run("fix", config, "--apply").returncode == 0
    assert "num_classes=3, out_channels=3" in project.read(config)


@pytest.mark.parametrize("padding, warned", [(255, True), (0, False)])
def test_padding_that_the_loss_refuses_is_a_warning(project, padding, warned):
    head = f"data_preprocessor=dict(seg_pad_val={padding}), decode_head=dict(ignore_index=0)"
    result = project.check(segmentor(project, head, [[1, 2]]))
    assert (result.verdict, "invalid-setting" in result.rules) == ("clean", warned)


@pytest.mark.parametrize("classes", ["('hardhat')", "'hardhat'"])
def test_a_lone_name_that_matches_twice_is_made_a_tuple(project, classes):
    project.write("a.json", coco([1, 2], {1: "hardhat", 2: "hat"}))
    config = DETECTOR.replace("n = 2", "n = 1")
    project.write("run.py", config.replace("('hat', 'vest', 'boot')", classes))
    assert project.run("fix", "run.py", "--apply").returncode == 0
    assert project.read("run.py") == config.replace("('hat', 'vest', 'boot')", "('hardhat',)")


def test_the_head_is_not_raised_for_a_name_that_two_categories_have(project):
    project.write("a.json", coco([1, 2], {1: "hat", 2: "hat"}))
    project.write("run.py", DETECTOR.replace("n = 2", "n = 1").replace("('hat', 'vest', 'boot')", "('hat',)"))
    before = project.snapshot()
    assert "remove or rename" in project.run("fix", "run.py", "--apply").stdout
    assert project.snapshot() == before


def test_ids_are_not_rewritten_where_the_order_of_categories_is_at_fault(project):
    val = "val_dataloader = dict(dataset=dict(type='CocoDataset', ann_file='b.json', metainfo=dict(classes=names)))"
    config = detector(project, f"model = dict(bbox_head=dict(num_classes=3))\nnames = ('hat', 'vest', 'boot')\n{val}")
    project.write("b.json", coco([1, 2, 3], {1: "boot", 2: "vest", 3: "hat"}))
    before = project.snapshot()
    assert "same order" in project.run("fix", config, "--apply").stdout
    assert project.snapshot() == before


@pytest.mark.parametrize(
    "child, refusal",
    [
        ("_base_ = ['base.py', 'other.py']", "two bases both set n"),
        ("_base_ = ['base.py', 'imports.py']", None),
        ("_base_ = 'base.py'\nn = dict(a=1)", "a dict overrides an inherited value that is not a dict"),
        ("_base_ = 'base.py'\nhooks = dict(a=1)", "a dict overrides an inherited value that is not a dict"),
        ("_base_ = 'base.py'\nhooks = dict(_delete_=True, a=1)\nfresh = dict(a=dict(b=1))", None),
    ],
)
def test_merges_that_mmengine_refuses(project, child, refusal):
    config = detector(project, "", labels=[900])
    project.write("base.py", f"{DETECTOR}import os\nhooks = [dict(b=2)]\n")
    project.write("other.py", "n = 5")
    project.write("imports.py", "import os")
    project.write(config, child)
    assert [error["message"] for error in project.check(config).errors] == [refusal] * bool(refusal)


def test_a_class_that_is_left_out_is_one_warning_for_every_split(project):
    project.write("b.json", coco([1, 2, 3, 3], {1: "hat", 2: "vest", 3: "boot"}))
    subset = "metainfo=dict(classes=('hat', 'vest'))"
    child = f"train_dataloader = dict(dataset=dict(dataset=dict({subset})))\n"
    child += f"val_cfg = dict()\nval_dataloader = dict(dataset=dict(type='CocoDataset', ann_file='b.json', {subset}))"
    result = project.check(detector(project, child))

    (warning,) = [finding for finding in result.findings if "leaves out" in finding["message"]]
    assert (result.verdict, warning["count"]) == ("clean", 3)
    assert warning["message"] == "the config leaves out 1 class of the data"
