import json
import os
import random

import numpy as np
import pytest
from conftest import coco, detectron2, rtdetr, timesformer
from PIL import Image


def fix(project, *args, flags=()):
    """Previews, applies and undoes, holding each to its promise. Gives the repaired files."""
    before = project.snapshot()
    assert project.run("fix", *args, *flags).returncode == 1
    assert (project.snapshot(), project.path(".inbounds/fixes").exists()) == (before, False)
    applied = project.run("fix", *args, *flags, "--apply")
    assert applied.returncode == 0, applied.stdout + applied.stderr
    after = project.snapshot()
    assert project.check(*args).verdict == "clean"
    assert project.run("fix", *args, *flags, "--apply").returncode == 0
    assert project.snapshot() == after
    assert all(mode == before[name][1] for name, (_, mode) in after.items())
    assert project.run("fix", "--undo").returncode == 0
    assert project.snapshot() == before
    return {name: content for name, (content, _) in after.items() if content != before[name][0]}


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("a.csv", '\ufefftext;label\r\n"1";"1"\r\né; 03\r\nx;2.0', '\ufefftext;label\r\n"1";"0"\r\né; 02\r\nx;1.0'),
        ("a.jsonl", '{"label" : 1, "n": 3}\n{"label":[3,2]}\n', '{"label" : 0, "n": 3}\n{"label":[2,1]}\n'),
        ("a.txt", "3 .5 .5 .10 .2\r\n1\t.5 .5 .3 .2", "2 .5 .5 .10 .2\r\n0\t.5 .5 .3 .2"),
        (
            "a.xml",
            "<annotation><object><name> 3 </name></object><object><name>1</name></object></annotation>",
            "<annotation><object><name> 2 </name></object><object><name>0</name></object></annotation>",
        ),
    ],
    ids=["csv", "jsonl", "yolo", "voc"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
def test_only_the_bytes_at_fault_change(project, name, old, new, encoding):
    if encoding != "utf-8":
        old, new = ("\ufeff" + text.removeprefix("\ufeff") for text in (old, new))
    project.write(name, old.encode(encoding))
    project.path(name).chmod(0o640)
    assert fix(project, name, "--num-classes", 3) == {name: new.encode(encoding)}


def test_a_shift_reaches_every_split_and_the_categories_and_saves_its_table(project):
    config = rtdetr(
        project, coco([1, 2, 3], {0: "parent", 1: "a", 2: "b", 3: "c"}), coco([2], {1: "a", 2: "b", 3: "c"})
    )
    files = fix(project, config, flags=["--strategy", "shift"])
    for name, labels in [("train.json", [0, 1, 2]), ("val.json", [1])]:
        data = json.loads(files[name])
        assert [record["category_id"] for record in data["annotations"]] == labels
        assert data["categories"] == [{"id": id, "name": name} for id, name in enumerate("abc")]
    printed = project.run("fix", config, "--strategy", "shift", "--apply").stdout
    assert '"train",3,2,"c"' in project.read(printed.split("table is ")[1].splitlines()[0])


def test_the_count_is_set_at_the_line_that_wins(project):
    config = rtdetr(project, coco([1, 2, 3]), settings="num_classes: 9\nnum_classes:   3  # ours")
    assert fix(project, config) == {config: b"__include__: [data.yml]\nnum_classes: 9\nnum_classes:   4  # ours\n"}


def test_a_remap_that_does_not_suit_the_data_is_turned_off(project):
    config = rtdetr(project, coco([0, 1, 2]), settings="num_classes: 3\nremap_mscoco_category: 'False'")
    assert fix(project, config)[config].endswith(b"remap_mscoco_category: False\n")


@pytest.mark.parametrize(
    "model", ["{META_ARCHITECTURE: RetinaNet}", "\n    META_ARCHITECTURE: RetinaNet\n    RETINANET:\n      A: 1"]
)
def test_a_missing_key_is_added(project, model):
    config = detectron2(project, coco(range(90)), model)
    assert b"NUM_CLASSES: 90" in fix(project, config)[config]


def test_a_missing_assignment_is_added_to_a_script(project):
    detectron2(project, coco(range(90)))
    script = "import detectron2, register\nif True:\n  c = get_cfg()\n  c.DATASETS.TRAIN = ('parts_train',)\n"
    expected = script.replace("  c.DATA", "  c.MODEL.ROI_HEADS.NUM_CLASSES = 90\n  c.DATA")
    assert fix(project, project.write("go.py", script)) == {"go.py": expected.encode()}


def test_what_the_loader_rejects_is_removed_along_with_a_shift(project):
    config = timesformer(project, "\ufeffpath label\r\na.mp4 1\r\n\r\nb.mp4 6.0\r\n")
    assert fix(project, config)["data/train.csv"] == b"a.mp4 0\r\nb.mp4 5\r\n"


def test_a_map_is_applied_once_however_often_it_is_given(project):
    table = project.write("a.csv", "label\n0\n1\n2\n9\n")
    flags = ["--map", "9=2", "--map", "2=1"]
    assert fix(project, table, "--num-classes", 3, flags=flags) == {table: b"label\n0\n1\n1\n2\n"}


def test_it_asks_what_255_means(project):
    project.image("masks/a.png", [[0, 255]])
    args = ["masks", "--num-classes", 2]
    asked = project.run("fix", *args, "--apply")
    assert (asked.returncode, "--map 255=NEW" in asked.stdout) == (1, True)
    assert project.run("fix", *args, "--map", "255=1", "--apply").returncode == 0
    assert np.array(Image.open(project.path("masks/a.png"))).tolist() == [[0, 1]]


def test_colours_become_indices(project):
    project.image("masks/a.png", [[[0, 0, 0], [128, 0, 0], [0, 128, 0]]])
    args = ["fix", "masks", "--num-classes", 3, "--apply", "--map", "#800000=1"]
    assert "#008000" in project.run(*args).stderr
    assert project.run(*args, "--map", "#008000=2").returncode == 0
    assert np.array(Image.open(project.path("masks/a.png"))).tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("seed", range(30))
def test_any_faulty_numbering_is_repaired_and_undone(project, seed):
    rng = random.Random(seed)
    size, kind = rng.randint(2, 6), rng.choice(["one-based", "gaps", "strays", "small head"])
    ids = {
        "one-based": range(1, size + 1),
        "gaps": sorted(rng.sample(range(size + 1, 99), size)),
        "strays": [*range(size), 77, -1],
        "small head": range(size + 2),
    }[kind]
    splits = [rng.sample([*ids, *rng.choices(ids, k=5)], len(ids) + 5) for _ in range(2)]
    train, val = (dict(rng.sample(list(coco(labels).items()), 3)) for labels in splits)
    config = rtdetr(project, json.dumps(train, indent=rng.choice([None, 1])), json.dumps(val), f"num_classes: {size}")
    flags = {"strays": ["--strategy", "drop"], "one-based": ["--strategy", "shift"]}.get(kind, [])
    files = fix(project, config, flags=flags)
    for name, labels in zip(["train.json", "val.json"], splits):
        kept = [label for label in labels if kind != "strays" or label not in (77, -1)]
        stored = json.loads(files.get(name, project.read(name)))["annotations"]
        assert [record["category_id"] for record in stored] == [list(ids).index(label) for label in kept]


def yolo_files(project):
    for name in "abc":
        project.write(f"labels/{name}.txt", "1 .5 .5 .2 .2\n2 .4 .4 .2 .2\n")
    return ["labels", "--num-classes", 2]


def test_a_read_only_file_stops_the_whole_repair_and_output_makes_copies(project):
    args = yolo_files(project)
    project.path("labels/c.txt").chmod(0o444)
    before = project.snapshot()
    refused = project.run("fix", *args, "--apply")
    assert (refused.returncode, "labels/c.txt" in refused.stderr, project.snapshot()) == (2, True, before)
    project.run("fix", *args, "--output", "out")
    assert project.check("out/labels", *args[1:]).verdict == "clean"
    assert before.items() <= project.snapshot().items()


def test_links_are_handled_knowingly(project):
    args = yolo_files(project)
    project.path("labels/link.txt").symlink_to("a.txt")
    os.link(project.path("labels/b.txt"), project.path("elsewhere.txt"))
    assert "hard-linked" in project.run("fix", *args).stdout
    files = fix(project, *args)
    assert files["labels/a.txt"] == files["labels/link.txt"] == b"0 .5 .5 .2 .2\n1 .4 .4 .2 .2\n"
    assert "elsewhere.txt" not in files
    assert project.path("labels/link.txt").is_symlink()


def test_undo_refuses_to_overwrite_later_work(project):
    project.run("fix", *yolo_files(project), "--apply")
    project.write("labels/c.txt", "mine")
    edited = project.snapshot()
    refused = project.run("fix", "--undo")
    assert (refused.returncode, "labels/c.txt" in refused.stderr, project.snapshot()) == (2, True, edited)


def test_an_unfinished_fix_is_never_clean_and_is_rolled_back(project):
    args = yolo_files(project)
    before = project.snapshot()
    project.run("fix", *args, "--apply")
    project.write(".inbounds/unfinished", "000001")
    assert project.check(*args).verdict == "unknown"
    assert "rolled back" in project.run("fix", *args).stdout
    assert project.snapshot() == before


def test_no_split_is_renumbered_while_another_cannot_be_read(project):
    config = rtdetr(project, coco([1, 2, 3]), "{")
    before = project.snapshot()
    assert project.run("fix", config, "--strategy", "shift", "--apply").returncode == 2
    assert project.snapshot() == before


@pytest.mark.parametrize("labels", [[0, 1, 255], [0, 1, 999], [1, 2, 10**30]])
def test_a_lone_far_value_is_not_taken_for_the_missing_class(project, labels):
    project.write("a.csv", "label\n" + "".join(f"{label}\n" for label in labels))
    before = project.snapshot()
    result = project.run("fix", "a.csv", "--num-classes", 3, "--apply")
    assert (result.returncode, project.snapshot()) == (1, before)
    assert "--map" in result.stdout


@pytest.mark.parametrize("flags", [[], ["--strategy", "shift"], ["--strategy", "compact"]])
def test_no_class_is_moved_onto_the_ignored_value(project, flags):
    project.write("a.csv", "label\n0\n1\n2\n3\n")
    before = project.snapshot()
    assert project.run("fix", "a.csv", "--num-classes", 3, "--ignore-index", 0, "--apply", *flags).returncode != 0
    assert project.snapshot() == before


@pytest.mark.parametrize("flags", [[], ["--apply"], ["--output", "copies"]])
def test_the_diff_shows_the_old_line_and_the_new(project, flags):
    project.write("a.csv", "text,label\na,1\nb,2\n")
    shown = project.run("fix", "a.csv", "--num-classes", 2, *flags).stdout
    assert "2 - a,1\n" in shown and "2 + a,0\n" in shown


def test_a_strategy_that_does_not_apply_is_named(project):
    project.write("a.csv", "label\n0\n1\n2\n")
    assert (
        "--strategy shift does not apply" in project.run("fix", "a.csv", "--num-classes=2", "--strategy=shift").stdout
    )


@pytest.mark.parametrize(
    "old, new",
    [
        ("  NUM_CLASSES: 3\r\n", "  ROI_HEADS:\r\n    NUM_CLASSES: 3\r\n"),
        ("  ROI_HEADS: {NAME: x}\n  NUM_CLASSES: 3 # parts\n", "  ROI_HEADS: {NUM_CLASSES: 3, NAME: x}\n  # parts\n"),
        ("  ROI_HEADS: {NUM_CLASSES: 4}\n  NUM_CLASSES: 3", "  ROI_HEADS: {NUM_CLASSES: 4}\n"),
    ],
)
def test_a_misplaced_key_is_moved(project, old, new):
    config, head = detectron2(project, coco([1, 2, 3])), 'DATASETS:\n  TRAIN: ("parts_train",)\nMODEL:\n'
    project.write(config, (head + old).encode())
    assert fix(project, config) == {config: (head + new).encode()}


def test_trailing_spaces_are_removed(project):
    assert fix(project, timesformer(project, "a.mp4 1  \r\nb.mp4 2 ")) == {"data/train.csv": b"a.mp4 1\r\nb.mp4 2"}


@pytest.mark.parametrize("separator, written", [(",", b'","'), ("\t", b'"\\t"')])
def test_the_separator_that_every_list_uses_is_configured(project, separator, written):
    config = timesformer(project, f"a b.mp4{separator}1\nc.mp4{separator}2\n")
    assert project.run("fix", config, "--apply").returncode == 1
    assert "SEPARATOR" not in project.read(config)
    for split in ["val", "test"]:
        project.write(f"data/{split}.csv", f"a.mp4{separator}1\n")
    assert b"DATA:\n  PATH_LABEL_SEPARATOR: " + written + b"\n" in fix(project, config)[config]


def test_the_key_that_replaced_reduce_labels_is_set(project):
    project.write("config.json", {"model_type": "x", "architectures": ["XForSemanticSegmentation"], "num_labels": 2})
    name = project.write("preprocessor_config.json", {"reduce_labels": True})
    project.image("masks/a.png", [[0, 1, 2]])
    assert json.loads(fix(project, ".", "--data", "masks")[name]) == {"do_reduce_labels": True, "reduce_labels": True}


def test_the_preview_shows_the_record_that_is_dropped_and_not_its_neighbour(project):
    project.write("a.json", json.dumps(coco([0, 7, 1], [0, 1])).replace("}, {", "},\n{"))
    preview = project.run("fix", "a.json", "--num-classes", 2, "--strategy", "drop").stdout
    (removed,) = [line for line in preview.splitlines() if " - " in line]
    assert '4 - {"id": 2, "image_id": 1' in removed


def test_applying_to_one_split_says_that_the_others_must_follow(project):
    name = project.write("train.csv", "label\n1\n2\n3\n")
    assert "only the split train" in project.run("fix", name, "--num-classes", 3, "--apply").stdout


def test_output_saves_the_mapping_and_overwrites_nothing(project):
    args = ["fix", *yolo_files(project), "--output"]
    project.run(*args, "out")
    assert '"train",2,1,""' in project.read("out/mapping.csv")

    project.path("out/labels/a.txt").unlink()
    before = project.snapshot()
    for folder, words in [("out", "exists already"), ("out/mapping.csv/x", "not a folder"), ("labels/new", "outside")]:
        refused = project.run(*args, folder)
        assert (refused.returncode, words in refused.stderr, project.snapshot()) == (2, True, before)


def test_json_says_what_was_done(project):
    args = ["fix", "--format", "json", *yolo_files(project)]
    files = [f"labels/{name}.txt" for name in "abc"]
    steps = [
        ([], "previewed", "crash", files),
        (["--map", "1=0", "--map", "1=2"], "refused", None, []),
        (["--apply"], "applied", "clean", files),
        (["--apply"], "unchanged", "clean", []),
        (["--undo"], "undone", None, files),
        (["--output", "out"], "copied", "crash", files),
    ]
    for flags, *expected in steps:
        result = json.loads(project.run(*args, *flags).stdout)
        assert [result["outcome"], result["verdict"], result["files"]] == expected


def test_the_fix_line_keeps_the_flags_that_were_given(project):
    flags = ["--select", "label-out-of-range", "--ignore", "unused-class", "--jobs", "3", "--deep", "--strict"]
    command = project.check(*yolo_files(project), *flags).only("label-out-of-range")["fix"]
    assert command == " ".join(["inbounds fix labels --num-classes 2", *flags])


def test_a_mask_that_cannot_be_edited_gets_no_fix_line_and_is_not_called_damaged(project):
    project.image("masks/a.jpg", np.repeat(np.repeat([[1, 2]], 8, 0), 8, 1).astype(np.uint8), quality=100)
    assert project.check("masks", "--num-classes", 2).only("label-out-of-range")["fix"] is None
    assert "it is sound" in project.run("fix", "masks", "--num-classes", 2, "--map", "2=0", "--apply").stderr
