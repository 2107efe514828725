"""A config that a script changes before it trains is read as changed, or the verdict is unknown."""

import pytest
from conftest import coco, rtdetr
from test_scripts import notebook

# Each changes the class count in FILE from 3 to 1. In a cell, TEXT is the file's new text.
FOLLOWED = [
    "%%writefile FILE\nTEXT",
    "!sed -i 's/3/1/' FILE",
    "open('FILE', 'w').write('''TEXT''')",
    "from pathlib import Path\nfile = Path('FILE')\nfile.write_text(file.read_text().replace('3', '1'))",
    "!cp new/FILE FILE",
    "!cp new/FILE configs/",
    "import shutil\nshutil.copy('new/FILE', 'FILE')",
]
UNFOLLOWED = [
    "!sed -i -E 's/[0-9]+/1/' FILE other.txt",
    "!sed -i 's/3/1/' configs/base*",
    "!perl -pi -e 's/3/1/' FILE",
    "!python make.py > FILE",
    "!wget -O FILE example.invalid/config",
    "!cp /mnt/elsewhere/mine.txt FILE",
    "open('FILE', 'w').write(render())",
    "print(setting(), file=open('FILE', 'a'))",
    "with open('FILE', 'r+') as file:\n    file.write('#')",
    "import fileinput\nfor line in fileinput.input('FILE', inplace=True):\n    print(line)",
]


def with_rtdetr(project):
    rtdetr(project, coco([0, 1, 2]))
    project.write("configs/run.yml", "__include__: [data.yml, base.yml]\n")
    return "configs/base.yml", "num_classes: 3\n", "!python tools/train.py -c configs/run.yml"


def with_mmdet(project):
    project.write("train.json", coco([1, 2, 4]))
    dataset = "dict(type='CocoDataset', ann_file='train.json', metainfo=dict(classes=('class1', 'class2', 'class4')))"
    project.write("configs/run.py", f"_base_ = 'base.py'\ntrain_dataloader = dict(dataset={dataset})\n")
    return "configs/base.py", "model = dict(bbox_head=dict(num_classes=3))\n", "!python tools/train.py configs/run.py"


def with_a_runner(project):
    base, text, _ = with_mmdet(project)
    return base, text, "import mmdet\nRunner.from_cfg(Config.fromfile('configs/run.py')).train()"


def with_detectron2(project):
    project.write("train.json", coco([1, 2, 4]))
    project.write("configs/run.yaml", "_BASE_: base.yaml\nDATASETS: {TRAIN: [parts]}\n")
    training = """\
from detectron2.config import get_cfg
register_coco_instances('parts', {}, 'train.json', 'images')
cfg = get_cfg()
cfg.merge_from_file('configs/run.yaml')
DefaultTrainer(cfg).train()"""
    return "configs/base.yaml", "MODEL: {ROI_HEADS: {NUM_CLASSES: 3}}\n", training


@pytest.fixture(params=[with_rtdetr, with_mmdet, with_a_runner, with_detectron2])
def cells(request, project):
    """Gives the cell that makes an edit to an included file, and the cell that trains."""
    base, text, training = request.param(project)
    project.write(base, text)
    project.write(f"new/{base}", text.replace("3", "1"))
    return lambda edit: [edit.replace("FILE", base).replace("TEXT", text.replace("3", "1")), training]


@pytest.mark.parametrize("edit", FOLLOWED)
def test_an_included_file_is_read_as_it_is_left(project, cells, edit):
    result = project.check(notebook(project, *cells(edit)))

    assert (result.verdict, result.json["num_classes"]) == ("crash", 1)
    assert result.only("label-out-of-range")["related"][0]["cell"] == 2


@pytest.mark.parametrize("edit", UNFOLLOWED)
def test_an_edit_that_is_not_followed_is_named(project, cells, edit):
    result = project.check(notebook(project, *cells(edit)))

    assert result.verdict == "unknown"
    assert "what the script writes to configs/base" in result.text


@pytest.mark.parametrize("edit", [FOLLOWED[0], UNFOLLOWED[0]])
def test_an_edit_after_training_does_not_count(project, cells, edit):
    assert project.check(notebook(project, *reversed(cells(edit)))).verdict == "clean"


@pytest.mark.parametrize("edit", ["!sed -i 1d notes.yml", "!cp FILE backup/", "!pip freeze > requirements.txt"])
def test_other_files_may_change(project, cells, edit):
    assert project.check(notebook(project, *cells(edit))).verdict == "clean"


def test_a_config_need_not_exist_before_the_script_writes_it(project, cells):
    writing, training = cells(FOLLOWED[0])
    for file in project.path("configs").glob("base.*"):
        file.unlink()

    assert project.check(notebook(project, writing, training)).verdict == "crash"


def test_fix_leaves_alone_a_file_that_the_script_would_write_over(project, cells):
    path = notebook(project, *cells(FOLLOWED[0]))
    before = project.snapshot()

    project.run("fix", path, "--apply")
    assert project.snapshot() == before


def test_a_dumped_config_is_followed(project):
    config = rtdetr(project, coco([0, 1, 2]))
    loading = f"import yaml\nc = yaml.safe_load(open('{config}'))\n"
    dump = loading + "c['num_classes'] = 2\nyaml.dump(c, open('configs/b.yml', 'w'))"

    assert project.check(notebook(project, dump, "!python train.py -c configs/b.yml")).outcome == ("crash", [2])


@pytest.mark.parametrize(
    "edit", ["sed -i s/3/1/ base.yml", "cp ../new.yml base.yml", "cat > base.yml <<END\na: 1\nEND"]
)
def test_a_shell_script_that_edits_an_included_file(project, edit):
    base, text, training = with_rtdetr(project)
    project.write(base, text)
    result = project.check(project.write("job.sh", f"cd configs\n{edit}\ncd ..\n{training[1:]}\n"))

    assert result.verdict == "unknown"
    assert base in result.only("unresolved-setting")["message"]


def test_a_module_is_imported_as_the_notebook_wrote_it(project):
    config = rtdetr(project, coco([0, 1, 2]))
    project.write("settings.py", "N = 3\n")
    training = f"from settings import N\n!python train.py -c {config} -u num_classes={{N}}"

    assert project.check(notebook(project, "%%writefile settings.py\nN = 2", training)).outcome == ("crash", [2])


def test_labels_that_the_script_writes_are_assumed_to_be_as_they_are(project):
    config = rtdetr(project, coco([0, 1, 2]))
    result = project.check(notebook(project, "!python convert.py > train.json", f"!python train.py -c {config}"))

    assert (result.verdict, result.json["assumes"]) == ("clean", ["the script writes train.json as it is now"])
