"""An example of each rule. A builder is named after its rule."""

import pytest
from conftest import coco, rtdetr, timesformer

from . import projects
from .projects import BOX, annotations, boxes, by_lines, table
from .terminal import Examples

example = Examples()


def changed(project, section=None, **changes):
    """A healthy COCO dataset with its images, but for changes to the second record of one section."""
    data = coco([0, 1])
    for number in range(2):
        project.image(f"{number}.png", [[number] * 32] * 32)
    if section:
        data[section][1].update(changes)
    return project.write("train.json", by_lines(data)) + " --num-classes 2"


@example
def box_outside_image(project):
    return changed(project, "annotations", bbox=[20, 20, 16, 16])


@example
def category_list(project):
    return changed(project, "categories", name="CLASS0")


@example
def checkpoint_mismatch(project):
    weights = projects.safetensors(project, "classifier.weight", rows=5)
    return projects.transformers(project, {"label": 0}, {"label": 1}, {"label": 2}) + f" --checkpoint {weights}"


@example
def class_balance(project):
    return table(project, [0] * 150 + [1], classes=2)


@example
def class_count_mismatch(project):
    return projects.ultralytics(project, BOX, settings="names: [hat, vest]\nnc: 3")


@example
def class_folder(project):
    return projects.class_folders(project, "train/.ipynb_checkpoints/1.png", classes=3)


@example
def corrupt_image(project):
    arguments = changed(project)
    project.write("1.png", project.path("1.png").read_bytes()[:20])
    return f"{arguments} --deep"


@example
def duplicate_annotation(project):
    return changed(project, "annotations", image_id=0, category_id=0)


@example
def duplicate_id(project):
    return changed(project, "annotations", id=1)


@example
def duplicate_image(project):
    arguments = changed(project)
    project.write("1.png", project.path("0.png").read_bytes())
    return f"{arguments} --deep"


@example
def empty_split(project):
    return timesformer(project, "")


@example
def file_name(project):
    return changed(project, "images", file_name="C:\\1.png")


@example
def head_size(project):
    return annotations(project, [0, 1, 2], classes=80)


@example
def image_size(project):
    return changed(project, "images", width=0)


@example
def incompatible_component(project):
    return projects.super_gradients(project, boxes(0, 1), callback="PPYoloE")


@example
def instance_id_lost(project):
    return projects.entityseg(project)


@example
def instance_map(project):
    return projects.entityseg(project, instance=-1)


@example
def invalid_box(project):
    return changed(project, "annotations", bbox=[9, 9, -4, 4])


@example
def invalid_label(project):
    return table(project, [0, 1, 2, "1.5", "2.0", "cat"])


@example
def invalid_setting(project):
    return timesformer(project, "a.mp4 1\n", "MODEL: {NUM_CLASSES: 6.0}")


@example
def label_ignored(project):
    return projects.mmseg(project, [[0, 255]], head="num_classes=2")


@example
def label_out_of_range(project):
    return table(project, [1, 2, 3])


@example
def malformed_row(project):
    return timesformer(project, "path label\na.mp4 0\n\nb c.mp4 1\nd.mp4 2 \n")


@example
def mask_format(project):
    return projects.masks(project, [[[0, 0, 0], [128, 0, 0]]])


@example
def missing_format_transform(project):
    return projects.super_gradients(project, "0 .5 .5 .5 .5\n", transform="")


@example
def missing_geometry(project):
    return changed(project, "annotations", bbox=[])


@example
def missing_image(project):
    return changed(project, "images", file_name="gone.png")


@example
def multiple_labels(project):
    return project.write("train.txt", "a.png 0\na.png 1\n") + " --num-classes 2"


@example
def orphan_annotation(project):
    return changed(project, "annotations", image_id=9)


@example
def splits_disagree(project):
    train, val = coco([0, 1], {0: "hat", 1: "vest"}), coco([0, 1], {0: "vest", 1: "hat"})
    return rtdetr(project, by_lines(train), by_lines(val), "num_classes: 2")


@example
def stale_cache(project):
    project.write("labels/train.cache", str(project.root / "images/train/a.jpg"))
    return projects.ultralytics(project, BOX, version="8.3.100")


@example
def text_encoding(project):
    return timesformer(project, "\ufeffa.mp4 0\nb.mp4 1\n")


@example
def too_few_outputs(project):
    return timesformer(project, "a.mp4 0\nb.mp4 1\n", "MODEL: {NUM_CLASSES: 2}")


@example
def unfinished_fix(project):
    project.write(".inbounds/unfinished", "000001")
    return table(project, [0, 1, 2])


@example
def unlabelled_image(project):
    return changed(project, "annotations", image_id=0)


@example
def unmapped_label(project):
    return projects.mmdet(project, {1: "hat", 2: "vest"}, names="('hat', 'Vest')")


@example
def unpaired_file(project):
    project.image("images/train/unlabelled.jpg")
    project.write("labels/train/orphan.txt", BOX)
    return projects.ultralytics(project, BOX)


@example
def unreadable_file(project):
    return project.write("train.json", by_lines(coco([0, 1]))[:200]) + " --num-classes 2"


@example
def unresolved_setting(project):
    return projects.mmdet(project, {1: "hat"}, names="('hat',)", classes="count_classes()")


@example
def unused_class(project):
    return annotations(project, [0, 1], categories=[0, 1, 2])


@example
def unusual_box(project):
    return changed(project, "annotations", bbox=[1, 1, 1, 1])


def test_every_rule_has_an_example(terminal):
    rules = [line.split()[0] for line in terminal.execute("rule").stdout.splitlines()]
    # These need a script to run: test_run.py and test_rehearse_command.py have their examples.
    assert sorted(rules) == sorted([*example, "out-of-bounds", "incomplete-rehearsal"])


@pytest.mark.parametrize("rule", example)
def test_rule(project, terminal, snapshot, rule):
    report = terminal.check("-v " + example[rule](project))

    assert rule in [finding["rule"] for finding in report["findings"]]
    assert terminal.transcript == snapshot
