"""The dataset health rules, and choosing among rules."""

import pytest
from conftest import coco, rtdetr

BOX = "0 .5 .5 .2 .2\n"


def healthy(project, **changes):
    data = coco([0, 1])
    for n in range(2):
        project.image(f"{n}.png", [[n] * 32] * 32)
    for path, value in changes.items():
        section, key = path.split("__")
        data[section][1][key] = value
    return project.write("a.json", data)


def test_a_healthy_dataset_has_no_warning(project):
    assert project.check(healthy(project), "--num-classes", 2, "--deep").findings == []


@pytest.mark.parametrize(
    "change, rule",
    [
        ({"categories__id": 0}, "category-list"),
        ({"categories__name": "CLASS0"}, "category-list"),
        ({"categories__name": ""}, "category-list"),
        ({"annotations__category_id": 0}, "unused-class"),
        ({"annotations__id": 1}, "duplicate-id"),
        ({"images__id": 0}, "duplicate-id"),
        ({"annotations__image_id": 9}, "orphan-annotation"),
        ({"annotations__image_id": 0}, "unlabelled-image"),
        ({"images__file_name": "0.png"}, "file-name"),
        ({"images__file_name": "C:\\1.png"}, "file-name"),
        ({"images__file_name": "gone.png"}, "missing-image"),
        ({"images__width": 0}, "image-size"),
        ({"annotations__bbox": []}, "missing-geometry"),
        ({"annotations__keypoints": [1, 2, 2, 4]}, "missing-geometry"),
        ({"annotations__bbox": [1, 1, float("nan"), 2]}, "invalid-box"),
        ({"annotations__bbox": [9, 9, -4, 4]}, "invalid-box"),
        ({"annotations__segmentation": [[1, 1, 2, 2, 3, 3]]}, "invalid-box"),
        ({"annotations__bbox": [20, 20, 16, 16]}, "box-outside-image"),
        ({"annotations__bbox": [1, 1, 1, 1]}, "unusual-box"),
        ({"annotations__bbox": [0, 0, 32, 32]}, "unusual-box"),
        ({"annotations__area": 999}, "unusual-box"),
        ({"annotations__image_id": 0, "annotations__category_id": 0}, "duplicate-annotation"),
    ],
)
def test_each_defect_is_a_warning_of_its_rule(project, change, rule):
    result = project.check(healthy(project, **change), "--num-classes", 2)
    assert (result.code, rule in result.rules) == (0, True)


@pytest.mark.parametrize(
    "damage, rule",
    [
        (lambda project: project.write("1.png", project.path("1.png").read_bytes()[:50]), "corrupt-image"),
        (lambda project: project.image("1.png", [[1] * 20] * 32), "image-size"),
        (lambda project: project.write("1.png", project.path("0.png").read_bytes()), "duplicate-image"),
        (lambda project: healthy(project, annotations__segmentation=[[5, 5, 9, 5, 9, 90]]), "box-outside-image"),
    ],
)
def test_opening_images_waits_for_deep(project, damage, rule):
    args = [healthy(project), "--num-classes", 2]
    damage(project)
    assert (project.check(*args).rules, project.check(*args, "--deep").rules) == (set(), {rule})


def test_a_defect_is_an_error_where_the_framework_would_crash(project):
    config = rtdetr(project, coco([0, 1, 2]))
    project.image("images/0.png")
    assert project.check(config).only("missing-image")["effect"] == "crash"


def test_pairs_splits_and_balance(project):
    for name, rows in {"train/a": BOX * 150 + "1 .5 .5 .2 .2", "train/orphan": BOX, "val/a": "2 .5 .5 .2 .2"}.items():
        project.write(f"labels/{name}.txt", rows)
    for name in ["train/a", "train/b", "val/a"]:
        project.image(f"images/{name}.png", [[7] * 32] * 32)
    text = project.check(project.write("d.yaml", "train: images/train\nval: images/val\nnc: 3"), "--deep").text
    for words in [
        "has no label file",
        "has no image",
        "training has no label",
        "rare class",
        "out of balance",
        "two splits",
    ]:
        assert words in text


def test_masks_and_lists(project):
    project.image("masks/a.png", [[0, 1]])
    for name in "ab":
        project.image(f"images/{name}.png", [[ord(name)] * 32] * 32)
    assert project.check("masks", "--num-classes", 2, "--deep").rules == {"unpaired-file", "mask-format"}
    assert project.check(project.write("a.txt", "a.png 0\na.png 1"), "--num-classes", 2).rules == {"multiple-labels"}


def test_rules_are_chosen_by_flag_or_file(project):
    args = [healthy(project, annotations__id=1, annotations__area=999), "--num-classes", 2]
    assert project.check(*args, "--strict").code == 1
    assert project.check(*args, "--select", "duplicate-id").rules == {"duplicate-id"}
    project.write("inbounds.toml", 'version = 1\n[rules]\nstrict = true\nignore = ["duplicate-id"]')
    assert (project.check(*args).code, project.check(*args, "--ignore", "unusual-box").code) == (1, 0)
    assert project.run("check", "--ignore", "nonesuch").returncode == 2


def test_what_was_not_read_cannot_be_ignored(project):
    assert project.check(project.write("a.json", "{"), "--num-classes", 2, "--ignore", "unreadable-file").code == 2
