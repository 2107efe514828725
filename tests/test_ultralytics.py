import pytest

BOX = "0 .5 .5 .2 .2\n"


def write(project, rows, version="8.4.190", settings="names: [a, b]"):
    for name, text in {"train/good": BOX, "train/other": rows, "val/good": BOX}.items():
        project.image(f"images/{name}.JPG")
        project.write(f"labels/{name}.txt", text)
    project.write("labels/train/._other.txt", b"\0\5\x16\7")
    project.write("requirements.txt", f"ultralytics=={version}")
    return project.write("data.yaml", f"train: images/train\nval: images/val\n{settings}\n")


@pytest.mark.parametrize(
    "rows, version, outcome",
    [
        ("\ufeff1.0 .5 .5 .2 .2\r\n\r\n", "8.4.190", ("clean", [])),
        ("\ufeff1 .5 .5 .2 .2", "8.3.100", ("silent-error", [])),
        ("2 .5 .5 .2 .2", "8.4.190", ("silent-error", [2])),
        ("2 .5 .5 .2 .2", "8.1.47", ("crash", [2])),
        ("2 .5 .5 .2 .2\n3 .5 .5 .2 .2", "8.1.47", ("silent-error", [3])),
        ("3 .5 .5 .2 .2", "8.0.32", ("silent-error", [3])),
        ("3 .5 .5 .2 .2", "8.0.31", ("crash", [3])),
        ("-1 .5 .5 .2 .2", "8.4.190", ("silent-error", [-1])),
        ("1 1.005 .5 .2 .2", "8.4.190", ("clean", [])),
        ("1 1.005 .5 .2 .2", "8.3.100", ("silent-error", [])),
        ("1 .5 .5 .2 .2 .9", "8.4.190", ("silent-error", [])),
        ("1 .1 .1 .5 .1 .5 .5", "8.4.190", ("clean", [])),
        (BOX + "1 .1 .1 .5 .1 .5 .5", "8.4.190", ("silent-error", [])),
    ],
)
def test_each_release_drops_what_it_drops(project, rows, version, outcome):
    assert project.check(write(project, rows, version)).outcome == outcome


def test_tasks(project):
    data = write(project, BOX)
    assert project.check("--", "yolo", "train", f"data={data}", "model=yolo11n-seg.pt").verdict == "crash"
    assert project.check(data, "--set", "task=obb").verdict == "crash"
    write(project, BOX, settings="names: [a]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]")
    assert "missing-geometry" in {error["rule"] for error in project.check(data).errors}
    for name in ["train/good", "train/other", "val/good"]:
        project.write(f"labels/{name}.txt", "0 .5 .5 .2 .2 .4 .4 2 .6 .6 2")
    assert project.check(data).verdict == "clean"
    project.write(data, project.read(data).replace("[1, 0]", "[2, 1]"))
    assert project.check(data).verdict == "crash"


def test_image_lists_and_scripts(project):
    write(project, "5 .5 .5 .2 .2")
    project.write("train.txt", "./images/train/good.JPG\n")
    project.write("data.yaml", "train: train.txt\nval: [images/val]\nnc: 2")
    script = project.write("go.py", "from ultralytics import YOLO\nYOLO('a.pt').train(data='data.yaml')")
    assert project.check(script).verdict == "clean"
    project.write("train.txt", "./images/train/good.JPG\nimages/train/other.JPG\n")
    assert project.check(script).outcome == ("silent-error", [5])


def test_a_stale_cache_on_an_old_release_lets_the_id_through(project):
    data = write(project, "2 .5 .5 .2 .2", "8.3.100")
    project.write("labels/train.cache", str(project.root / "images/train/good.JPG"))
    assert project.check(data).verdict == "crash"


def test_yolov5_refuses_the_id(project):
    assert project.check("--", "python", "train.py", "--data", write(project, "2 .5 .5 .2 .2")).verdict == "crash"


@pytest.mark.parametrize("version, verdict", [("8.4.190", "clean"), ("8.3.100", "silent-error")])
def test_classification_matches_folders_by_name_only_lately(project, version, verdict):
    for name in ["train/a", "train/b", "val/b"]:
        project.image(f"pets/{name}/1.png")
    project.write("requirements.txt", f"ultralytics=={version}")
    assert project.check("pets", "--framework", "ultralytics").verdict == verdict


def test_a_classify_launch_line_is_read_as_ultralytics_reads_it(project):
    for name in ["train/a", "train/b", "val/a", "val/b"]:
        project.image(f"c/{name}/1.png")
    result = project.check("--", "yolo", "classify", "train", "data=c", "model=yolo11n-cls.pt")
    assert (result.verdict, result.json["framework"], result.json["num_classes"]) == ("clean", "ultralytics", 2)


def small_dataset(project, row="0 0.5 0.5 0.2 0.2", extra=""):
    project.write("ds/train/images/0.jpg", b"")
    project.write("ds/train/labels/0.txt", row)
    project.write("requirements.txt", "ultralytics==8.4.190\n")
    return project.write("ds/data.yaml", f"train: train\nval: train/images\nnames: [a]\n{extra}")


@pytest.mark.parametrize(
    ("row", "extra", "arguments", "verdict"),
    [
        ("0 0.5 0.5 0.2 0.2", "nc: '1'", [], "clean"),
        ("0 0.5 0.5 0.2 0.2", "path: .", [], "crash"),
        ("0 0.5 0.5 1.2 0.2 0.5 0.5", "kpt_shape: [1, 2]", ["model=yolo11n-pose.pt"], "clean"),
        ("0 0.5 0.5 0.2 0.2", "", ["model=runs/detect/road-segments/best.pt"], "clean"),
        ("0 0.5 0.5 0.2 0.2", "", ["model=segments.pt"], "crash"),
        ("0 0.5 0.5 0.2 0.2", "", ["model=yolo26n-depth.pt"], "unknown"),
        ("3 0.5 0.5 0.2 0.2", "", ["cfg=hyp.yaml"], "clean"),
    ],
)
def test_a_run_is_resolved_as_ultralytics_resolves_it(project, row, extra, arguments, verdict):
    data = small_dataset(project, row, extra)
    project.write("hyp.yaml", "single_cls: true\n")
    project.write("segments.pt", b"PK\x03\x04 ultralytics.nn.tasks\nSegmentationModel\n")

    assert project.check("--", "yolo", "train", f"data={data}", *arguments).verdict == verdict


def test_a_link_is_followed_before_images_becomes_labels(project):
    data = project.write("ds/data.yaml", "train: images/train\nval: images/train\nnames: [a]\n")
    project.write("store/train/0.jpg", b"")
    project.write("ds/labels/train/0.txt", "0 0.5 0.5 0.2 0.2")
    project.write("requirements.txt", "ultralytics==8.4.190\n")
    project.path("ds/images").symlink_to("../store")

    assert project.check(data).verdict == "crash"


@pytest.mark.parametrize("flags, verdict", [([], "silent-error"), (["--set", "code=yolov5"], "crash")])
def test_blank_label_files_train_as_background(project, flags, verdict):
    data = write(project, "")
    project.write("labels/train/good.txt", "")

    assert project.check(data, *flags).verdict == verdict


@pytest.mark.parametrize("version, verdict", [("8.0.31", "clean"), ("8.0.32", "silent-error"), ("8.3.100", "clean")])
def test_a_single_class_hides_an_id_only_where_the_scan_does_not_see_it(project, version, verdict):
    assert project.check(write(project, "7 .5 .5 .2 .2", version), "--set", "single_cls=True").verdict == verdict


@pytest.mark.parametrize("training", ["YOLO('yolo11n.pt').train(data='data.yaml')", "!yolo train data=data.yaml"])
@pytest.mark.parametrize(
    "step, may_rewrite",
    [
        ("for file in Path('labels').rglob('*.txt'):\n    file.write_text(merged(file))", True),
        ("for file in glob.glob('labels/*/*.txt'):\n    open(file, 'w').write(merged(file))", True),
        ("for name in names():\n    open(f'labels/train/{name}.txt', 'w').write(merged(name))", True),
        ("open('labels/train/other.txt', 'w').write('')", True),
        ("!sed -i 's/^7/1/' labels/*/*.txt labels/train/*", True),
        ("!find labels -name '*.txt' | xargs sed -i 's/^7/1/'", True),
        ("for file in glob.glob('labels/*/*.txt'):\n    print(open(file).read())", False),
        ("open(f'{folder()}/notes.txt', 'w').write('')", False),
        ("open(f'logs/{now()}.txt', 'w').write('')", False),
    ],
)
def test_a_verdict_says_that_the_script_may_rewrite_the_labels(project, training, step, may_rewrite):
    write(project, "7 .5 .5 .2 .2")
    imports = "import glob\nfrom pathlib import Path\nfrom ultralytics import YOLO"
    result = project.check(project.write("train.py", f"{imports}\n{step}\n{training}\n"))

    assert result.outcome == ("silent-error", [7])
    assert ("the script leaves the label files as they are now" in result.json["assumes"]) == may_rewrite
