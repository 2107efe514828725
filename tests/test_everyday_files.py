"""Files and names as people have them, with no framework."""

import base64
import gzip
import io
import re

import numpy as np
import pytest
from conftest import coco
from PIL import Image

PHOTO = np.full((8, 8, 3), [40, 90, 200], np.uint8)
MASK = np.resize(np.array([0, 1], np.uint8), (8, 8))
COLOURS = [0, 0, 0, 255, 255, 255, 0, 128, 0, 9, 9, 200]


def test_a_verdict_on_own_code_says_what_it_assumes(project):
    last = project.run("check", project.image("masks/a.png", [[0, 255]]), "--num-classes", 2).stdout.splitlines()[-1]
    assert last.startswith("crash: the run will raise, if your loader passes the mask values on as stored")

    project.write("inbounds.toml", 'version = 1\n[[field]]\nlimit = 2\nmap = {255 = 1}\nsources = {train = "masks"}')
    result = project.check()
    assert result.verdict == "clean" and "inbounds.toml" in result.json["assumes"][0]


def test_no_stock_loaders_filters_or_keys_are_assumed(project):
    boxes = coco([0, 1, {"category_id": 5, "iscrowd": 1}, {"category_id": 6, "bbox": [1, 1, 0, 0]}])
    for record in boxes["annotations"]:
        del record["area"]
    result = project.check(project.write("a.json", boxes), "--num-classes", 2)
    assert (result.outcome, len(result.errors)) == (("crash", [5, 6]), 1)


@pytest.mark.parametrize(
    "options", [{}, {"palette": COLOURS}, {"palette": COLOURS, "transparency": 1}, {"optimize": False}]
)
def test_a_gif_holds_what_pillow_reads(project, options):
    name = project.image("a.gif", np.random.default_rng(0).choice([0, 1, 3], (40, 17)).astype(np.uint8), **options)
    stored = np.array(Image.open(project.path(name)))
    error = project.check(name, "--num-classes", 1).errors[0]
    assert (error["values"], error["count"]) == (np.unique(stored)[1:].tolist(), np.count_nonzero(stored))


def test_a_gif_is_repaired(project):
    name = project.image("masks/a.gif", [[1, 2, 3]], palette=COLOURS, optimize=False)
    assert project.run("fix", "masks", "--num-classes", 3, "--map", "3=0", "--apply").returncode == 0
    assert np.array(Image.open(project.path(name))).tolist() == [[1, 2, 0]]


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.xlsx", b"PK\3\4rest", "a spreadsheet"),
        ("a.h5", b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        ("a.npy", b"\x80\4\x95" + b"x" * 20, "a Python pickle"),
        ("a.png", b"P5\n1 1\n255\n\7", "a PGM image"),
        ("a.csv", "label\n1\n".encode("utf-16-le"), "it is UTF-16 with no byte-order mark"),
        ("a.yaml", "nc: 3\n".encode("utf-16-be"), "it is UTF-16 with no byte-order mark"),
    ],
)
def test_a_sound_file_that_is_not_read_is_called_what_it_is(project, name, content, cause):
    finding = project.check(project.write(name, content), "--num-classes", 3).only("unreadable-file")
    assert cause in finding["message"] and not re.search("damaged|restore", str(finding))


def test_several_columns_have_a_limit_each(project):
    table = project.write("a.csv", "user,item,label\n4,9,0\n5,0,-100\n")
    args = [table, "--column", "user=5", "--column", "item=10", "--column", "label", "--num-classes", 2]
    result = project.check(*args)
    assert (result.outcome, [split["limit"] for split in result.json["splits"]]) == (("crash", [5]), [5, 10, 2])

    assert project.run("init", *args).returncode == 0
    assert project.check().outcome == ("crash", [5])


def test_a_category_that_only_one_split_has(project):
    project.write("train.csv", "region\nnorth\nwest\n")
    project.write("test.csv", "region\nwest\neast\n")
    args = ["train.csv", "--data", "test.csv", "--column", "region", "--num-classes"]
    (error,) = project.check(*args, 2).errors
    assert (error["locations"][0]["path"], error["locations"][0]["line"]) == ("test.csv", 3)

    fitting = project.check(*args, 3)
    assert fitting.verdict == "clean" and any('training has no "east"' in note for note in fitting.json["notes"])


@pytest.mark.parametrize("cells", ["cat|dog\ncat", "cat\ndog\ncat dog", "O O B-PER\nO", "[a b]\n[b]", "1 2\n3 4"])
def test_several_labels_in_a_cell_are_not_one_name(project, cells):
    table = project.write("a.csv", "id,label\n" + "".join(f"a,{cell}\n" for cell in cells.split("\n")))
    assert project.check(table, "--num-classes", 1).verdict == "unknown"


def test_the_splits_of_one_archive_are_told_apart_and_renumbered_together(project):
    np.savez(project.path("a.npz"), x_test=[9], y_test=[3], y_train=[1, 2, 3])
    result = project.check("a.npz", "--num-classes", 3)
    assert [(split["name"], split["labels"]) for split in result.json["splits"]] == [("train", 3), ("test", 1)]

    assert project.run("fix", "a.npz", "--num-classes", 3, "--apply").returncode == 0
    saved = {name: array.tolist() for name, array in np.load(project.path("a.npz")).items()}
    assert saved == {"x_test": [9], "y_test": [2], "y_train": [0, 1, 2]}


@pytest.mark.parametrize(
    "image, mask",
    [
        ("imgs/{}.png", "masks/{}_mask.png"),
        ("{}.png", "{}_mask.png"),
        ("train/{}_sat.jpg", "train/{}_mask.png"),
        ("images/{}_training.tif", "1st_manual/{}_manual1.gif"),
        ("train/{}.png", "train_labels/{}_L.png"),
        ("val/{}.png", "valannot/{}.png"),
        ("lungs/{}.png", "lungmasks/{}.png"),
    ],
)
def test_masks_are_paired_with_their_images(project, image, mask):
    for number in range(3):
        project.image("data/" + image.format(number), PHOTO)
    for number in range(2):
        project.image("data/" + mask.format(number), MASK)
    result = project.check("data", "--num-classes", 2)
    unpaired = [place["path"] for place in result.only("unpaired-file")["locations"]]
    assert (result.verdict, unpaired) == ("clean", ["data/" + image.format(2)])


@pytest.mark.parametrize("inner", ["masks", "train"])
def test_masks_are_not_paired_with_another_projects_files(project, inner):
    project.image(f"road-segmentation/{inner}/0.png", MASK)
    for number in range(3):
        project.image(f"thesis/{inner}/{number}.png", PHOTO)
    result = project.check(f"road-segmentation/{inner}", "--num-classes", 2)
    assert (result.verdict, "unpaired-file" in result.rules) == ("clean", False)


def test_camvids_splits(project):
    for split in ["train", "val", "test"]:
        project.image(f"CamVid/{split}/0.png", PHOTO)
        project.image(f"CamVid/{split}annot/0.png", MASK)
    splits = project.check("CamVid", "--num-classes", 2).json["splits"]
    assert all(split["path"] == f"CamVid/{split['name']}annot" for split in splits) and len(splits) == 3


@pytest.mark.parametrize(
    "name, content",
    [
        ("facemask/train2017/0.png", None),
        ("FaceMask-Detection/shots/0.png", None),
        ("app/src/main/AndroidManifest.xml", "<manifest/>"),
        ("res/values/strings.xml", '<resources><string><annotation font="a">b</annotation></string></resources>'),
        ("label_mapping.txt", "cat 7\ndog 8\n"),
        ("mapping.txt", "cat,label\ndog,8\n"),
        ("runs/detect/predict/labels/0.txt", "7 .5 .5 .2 .2\n"),
    ],
)
def test_what_is_no_evidence_of_labels(project, name, content):
    project.write("annotations/train.json", coco([0, 1]))
    project.write(name, content) if content else project.image(name, PHOTO)
    result = project.check("--num-classes", 2)
    assert (result.verdict, len(result.json["splits"])) == ("clean", 1)


def test_the_object_under_bad_pixels_can_be_seen_in_the_report(project):
    photo = np.zeros((320, 320, 3), np.uint8)
    photo[:, 160:] = 255
    project.image("images/a.png", photo)
    project.image("masks/a.png", np.pad(np.full((200, 200), 7, np.uint8), 60))
    page = project.run("check", "--num-classes", 2, "--format", "html").stdout

    drawn = np.array(Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', page)[1])))).astype(int)
    assert drawn[160, 220, 1] - drawn[160, 100, 1] > 150
    assert drawn[60, 100, 0] - drawn[60, 100, 1] > 80


def test_utf16_inside_gzip_is_called_that(project):
    project.write("rows.csv.gz", gzip.compress("text,label\na,0\n".encode("utf-16")))
    result = project.check("rows.csv.gz", "--num-classes", 2)
    assert result.verdict == "unknown" and "UTF-16 inside gzip" in result.text


def test_gzipped_shards_are_found_beside_other_archives(project):
    for number in range(20):
        project.write(f"data/part-{number}.jsonl.gz", gzip.compress(b'{"label": %d}\n' % (number // 19 * 7)))
    project.write("data/weights.tar.gz", gzip.compress(b"\0" * 600))
    result = project.check("data", "--num-classes", 3)
    assert (result.outcome, result.rules & {"unreadable-file"}) == (("crash", [7]), set())


@pytest.mark.parametrize(
    "content",
    [
        '{"images":{"4":"a.png","9":"b.png"},"label":{"4":0,"9":7}}',
        '{"images": ["a.png"], "label": 0}\n{"images": ["b.png"], "label": 7}\n',
    ],
)
def test_a_table_with_a_column_named_as_cocos_keys_is_a_table(project, content):
    assert project.check(project.write("a.json", content), "--num-classes", 3).outcome == ("crash", [7])


def test_an_arrays_columns_are_read_and_its_features_are_no_labels(project):
    np.save(project.path("rooms/0.npy"), [[0.5, 9.25, 2], [1.5, 8.0, 7]])
    assert project.check("rooms", "--column", -1, "--num-classes", 3).outcome == ("crash", [7])
    assert project.check("rooms", "--num-classes", 3).outcome == ("unknown", [])


def test_with_no_class_count_a_regression_has_no_error(project):
    project.write("train.csv", "area,target\n50,1.5\n60,\n")
    result = project.check()
    assert (result.verdict, "needs" in result.json) == ("unknown", False)


@pytest.mark.parametrize(
    "content, cause", [("```yaml\nnc: 3\n```\n", "Markdown fence"), ("train:\xa0a\nval: b\n", "no-break space")]
)
def test_what_pasting_did_to_a_config_is_named(project, content, cause):
    assert cause in project.check(project.write("data.yaml", content)).only("unreadable-file")["message"]


@pytest.mark.parametrize("twin", ["Café", "cafe\u0301", "café.", "\uff43afé"])
def test_one_class_under_two_spellings_is_named(project, twin):
    result = project.check(project.write("a.csv", f"id,label\na,café\nb,tea\nc,{twin}\n"), "--num-classes", 2)
    assert "category-list" in result.rules and twin in result.errors[0]["cause"]
