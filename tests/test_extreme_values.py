"""Labels at the ends of the integer range, as hashes, infinities and casts of NaN leave them."""

import numpy as np
import pytest
from conftest import coco, rtdetr, timesformer

LOWEST, HIGHEST = -(2**63), 2**63 - 1


@pytest.mark.parametrize(
    "label, value, cause",
    [
        (HIGHEST, HIGHEST, "largest integer"),
        (10**23, HIGHEST, "largest integer"),
        ("1e30", HIGHEST, "largest integer"),
        ("inf", HIGHEST, "largest integer"),
        ("-inf", LOWEST, "NaN"),
        (LOWEST, LOWEST, "NaN"),
        (-(2**31), -(2**31), "NaN"),
    ],
)
def test_it_is_one_finding_and_no_class(project, label, value, cause):
    name = project.write("a.csv", f"label\n0\n1\n{label}\n")
    result = project.check(name, "--num-classes", 3)
    assert result.outcome == ("crash", [value])
    assert [cause in error["cause"] for error in result.errors] == [True]

    before = project.snapshot()
    assert project.run("fix", name, "--num-classes", 3, "--apply").returncode == 1
    assert project.snapshot() == before
    assert project.run("fix", name, "--num-classes", 3, "--strategy", "drop", "--apply").returncode == 0
    assert project.read(name) == "label\n0\n1\n"


def test_two_huge_labels_are_not_merged_into_one_class(project):
    name = project.write("a.csv", f"label\n0\n5\n{10**23}\n{10**24}\n")
    before = project.snapshot()
    assert project.check(name, "--num-classes", 3).outcome == ("crash", [5, HIGHEST])
    assert project.run("fix", name, "--num-classes", 3, "--apply").returncode == 1
    assert project.snapshot() == before


def test_a_huge_float_is_not_respelt_as_another_number(project):
    name = timesformer(project, "a.mp4 1.0\nb.mp4 1e30\n")
    project.run("fix", name, "--apply")
    assert project.read("data/train.csv") == "a.mp4 1\nb.mp4 1e30\n"


def test_no_head_is_raised_to_hold_a_hash(project):
    name = rtdetr(project, coco([0, 1, 4 * 10**12]), settings="num_classes: 3\nremap_mscoco_category: True")
    assert project.run("fix", name, "--apply").returncode == 1
    assert "num_classes: 3\n" in project.read(name)


def test_nan_in_a_float_mask_is_not_class_zero(project):
    project.image("masks/a.tif", np.array([[0, 1, np.nan]], np.float32))
    assert project.check("masks", "--num-classes", 3).outcome == ("crash", [-(2**31)])
