import json
import os

import nibabel
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import torch
from conftest import coco


def voc(labels):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    objects = "".join(f"\n  <object><name>{label}</name>{box}</object>" for label in labels)
    return f"<annotation><size><width>32</width><height>32</height></size>{objects}\n</annotation>"


def saved(name, save):
    def write(project, labels):
        save(str(project.path(name)), labels)
        return name.split("/")[0]

    return write


def mask(name, dtype=np.uint8, **options):
    return lambda project, labels: project.image(f"masks/{name}", np.array([labels], dtype), **options) and "masks"


def text(name, render):
    return lambda project, labels: project.write(name, render(labels)).split("/")[0]


COLOURS = [0, 0, 0, 128, 0, 0, 0, 128, 0, 9, 9, 200]
FORMATS = {
    "coco": text("a.json", coco),
    "yolo": text("labels/é.TXT", lambda labels: "".join(f"{n} .5 .5 .2 .2\n" for n in labels)),
    "voc": text("Annotations/a.xml", voc),
    "voc names": text("Annotations/a.xml", lambda labels: voc(f"name{n}" for n in range(max(labels) + 1))),
    "csv": text("a.csv", lambda labels: "path,label\n" + "".join(f"{n}.png,{n}\n" for n in labels)),
    "tsv": text("a.tsv", lambda labels: "label\ttext\n" + "".join(f"{n}\ta, b\n" for n in labels)),
    "list": text("a.txt", lambda labels: "".join(f"my clips/{n}.mp4 {n}\n" for n in labels)),
    "jsonl": text(
        "a.jsonl", lambda labels: "".join(json.dumps({"x": float("nan"), "label": n}) + "\n" for n in labels)
    ),
    "json rows": text("a.json", lambda labels: [{"labels": labels}]),
    "parquet": saved(
        "a.parquet", lambda path, labels: pyarrow.parquet.write_table(pyarrow.table({"label": labels}), path)
    ),
    "parquet lists": saved(
        "a.parquet", lambda path, labels: pyarrow.parquet.write_table(pyarrow.table({"labels": [labels]}), path)
    ),
    "npy": saved("a.npy", lambda path, labels: np.save(path, np.array(labels, ">i2"))),
    "npz": saved("a.npz", lambda path, labels: np.savez_compressed(path, x=[99], y_train=np.array(labels, "f2"))),
    "nifti": saved(
        "masks/a.nii.gz",
        lambda path, labels: nibabel.Nifti1Image(np.array([[labels]], "f4"), np.eye(4)).to_filename(path),
    ),
    "png": mask("a.PNG"),
    "png 16": mask("a.png", np.uint16),
    "png palette": mask("a.png", palette=COLOURS, bits=2),
    "tiff": mask("a.tif", np.int32, compression="tiff_lzw"),
    "tiff palette": mask("a.tiff", palette=COLOURS),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_with_and_without_a_fault(project, name):
    assert project.check(FORMATS[name](project, [0, 1, 2]), "--num-classes", 3).outcome == ("clean", [])
    assert project.check(FORMATS[name](project, [0, 1, 2, 3]), "--num-classes", 3).outcome == ("crash", [3])


TABLE = 'text,label\n"é, ""a""\nb",0\nc,3\n'
SAVED_AS = {
    "bom": "\ufeff" + TABLE,
    "crlf": TABLE.replace("\n", "\r\n"),
    "utf-16": TABLE.encode("utf-16"),
    "windows-1252": TABLE.encode("cp1252"),
    "semicolons": "text;label\na,b;0\nc;3,0\n",
    "tabs": "text\tlabel\na\t0,0\nc\t3,0\n",
    "double colons in a name": "std::map 0\nstd::set 3\n",
    "header": '"Text", Label \na,0\nc,"3"\n',
    "title": "Labels of March\n\ntext,label\na,0\nc,3\n",
    "empty rows": TABLE + "\n,\n",
    "pandas": ",text,label\n0,a,0.0\n1,c,3.0\n",
    "no header": "a,0\nc,3\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_people_save_them(project, form):
    result = project.check(project.write("a.csv", SAVED_AS[form]), "--num-classes", 3)
    assert (result.outcome, len(result.errors), result.json["splits"][0]["labels"]) == (("crash", [3]), 1, 2)


@pytest.mark.parametrize(
    "content", ["age,grade\n30,1\n", 'text,label\n"open,1\n', "text,label\na,cat\nb,1\n", "text,label\n"]
)
def test_an_unclear_table_is_never_clean(project, content):
    assert project.check(project.write("a.csv", content), "--num-classes", 3).verdict == "unknown"


def test_two_labels_in_a_cell_are_no_fraction(project):
    project.write("a.tsv", "glad\t27\tx1\nglad and sad\t4,27\tx2\n")
    assert project.check("a.tsv", "--num-classes", 28).verdict == "unknown"


def test_the_ratings_of_movielens(project):
    project.write("ratings.dat", "1::12::5::978300760\n2::::3::978302109\n2::40::3::978301968\n")
    assert project.check("ratings.dat", "--column", "1=3").verdict == "clean"
    assert project.check(project.write("movies.dat", "1::Heat::Action|Crime\n"), "--column", "1=2").verdict == "clean"
    assert "from 1 to 4" in project.check("ratings.dat", "--column", "0=3").text

    result = project.check("ratings.dat", "--column", "2=40")
    places = {error["rule"]: error["locations"][0] for error in result.errors}
    assert (places["label-out-of-range"]["line"], places["label-out-of-range"]["column"]) == (3, 4)
    assert places["invalid-label"]["line"] == 2


def test_column_and_ignore_index(project):
    table = project.write("a.csv", "age,grade\n30,1\n40,-1\n")
    assert project.check(table, "--num-classes", 3, "--column", "grade").outcome == ("crash", [-1])
    assert project.check(table, "--num-classes", 3, "--column", "grade", "--ignore-index", -1).verdict == "clean"


def test_the_settings_file_holds_several_fields(project):
    project.write("a.csv", "speaker,grade\n0,1\n7,3\n1,9\n2,-1\n")
    fields = """
        version = 1
        [[field]]
        column = "grade"
        limit = 3
        offset = -1
        map = { 9 = 0 }
        ignore = [-1]
        sources = { train = "a.csv" }
        [[field]]
        name = "speaker"
        column = "speaker"
        limit = 7
        sources = { train = ["a.csv"] }
    """
    project.write("inbounds.toml", fields)
    assert project.check().outcome == ("crash", [7])
    for broken, cause in [("version = 2", "upgrade"), ("version = 1\nlimt = 3", "limt")]:
        project.write("inbounds.toml", broken)
        assert cause in project.check().only("unreadable-file")["message"]


def test_init_drafts_what_it_finds_and_never_invents_a_limit(project):
    for split in ["train", "val"]:
        project.image(f"data/masks/{split}/a.png", [[0, 1, 3, 255]])
        project.image(f"data/images/{split}/a.png")
    assert project.run("init").returncode == 0
    assert project.check().verdict == "unknown"
    project.write("inbounds.toml", project.read("inbounds.toml").replace("# limit = ", "limit = 3"))
    result = project.check()
    assert (result.outcome, [split["name"] for split in result.json["splits"]]) == (
        ("crash", [3, 255]),
        ["train", "val"],
    )
    assert project.run("init").returncode == 2


class Hostile:
    def __reduce__(self):
        return os.system, ("touch ran",)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pth_gives_the_limit_and_is_never_executed(project, zipped):
    model = torch.nn.Sequential(torch.nn.Linear(2, 9), torch.nn.Linear(9, 3))
    torch.save(
        {"x": Hostile(), "model": model.state_dict()}, project.path("w.pth"), _use_new_zipfile_serialization=zipped
    )
    assert project.check(project.write("a.json", coco([3])), "--checkpoint", "w.pth").outcome == ("crash", [3])
    assert not project.path("ran").exists()


@pytest.mark.parametrize(
    "extra, torchvision, timm",
    [
        ("train/cat/2.png", "clean", "clean"),
        ("train/.ipynb_checkpoints/x.png", "crash", "crash"),
        ("train/cat/.ipynb_checkpoints/x.png", "clean", "crash"),
        ("train/loose.png", "clean", "crash"),
        ("train/zebra/x.webp", "crash", "silent-error"),
        ("train/cat/._1.png", "crash", "clean"),
    ],
)
def test_class_folders_by_each_loader(project, extra, torchvision, timm):
    for name in ["train/cat/1.png", "train/dog/1.png", "val/cat/1.png", "val/dog/1.png", extra]:
        project.image(f"data/{name}")
    assert project.check("data", "--num-classes", 2).verdict == torchvision
    assert project.check("data", "--num-classes", 2, "--set", "loader=timm").verdict == timm


@pytest.mark.parametrize("loader, last", [("torchvision", "ant"), ("timm", "Zebra")])
def test_class_folder_order(project, loader, last):
    for name in ["10", "2", "Zebra", "ant"]:
        project.image(f"data/{name}/1.png")
    (error,) = project.check("data", "--num-classes", 3, "--set", f"loader={loader}").errors
    assert error["locations"][0]["path"] == f"data/{last}"


def test_coco_is_recognised_after_a_long_header(project):
    project.write("a.json", {"description": "x" * 50_000, **coco([0, 7])})
    assert project.check("a.json", "--num-classes", 3).outcome == ("crash", [7])


def test_annotations_that_python_would_discard_are_not_blamed(project):
    project.write("a.json", json.dumps(coco([7]))[:-1] + ', "annotations": []}')
    assert project.check("a.json", "--num-classes", 3).outcome == ("unknown", [])


@pytest.mark.parametrize("split, warns", [("validation", False), ("test", True)])
def test_timm_needs_a_validation_folder(project, split, warns):
    for name in ["train/cat", "train/dog", f"{split}/cat", f"{split}/dog"]:
        project.image(f"data/{name}/1.png")
    result = project.check("data", "--num-classes", 2, "--set", "loader=timm")
    assert (result.verdict, "invalid-setting" in result.rules) == ("clean", warns)


def test_a_list_of_records_saved_as_json_lines(project):
    name = project.write("a.jsonl", [{"label": 0}, {"label": 3}])
    assert project.check(name, "--num-classes", 3).outcome == ("crash", [3])


def test_labels_that_are_all_ignored_are_a_warning(project):
    result = project.check(project.image("masks/a.png", [[255]]), "--num-classes", 3, "--ignore-index", 255)
    assert (result.verdict, result.only("label-ignored")["values"]) == ("clean", [255])


def test_a_table_that_only_lacks_a_flag_is_not_called_faulty_or_read(project):
    project.write("rows.csv", "a,b,c\n1,2,3\n2,3,4\n")
    text = project.run("check", "rows.csv", "--num-classes", 3).stdout

    assert "name one with --column" in text
    assert "correct the file" not in text and "took the column" not in text
