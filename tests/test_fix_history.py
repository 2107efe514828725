"""The lock, the marker and the history lie beside the data, wherever `fix` is started."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import BINARY, Project, coco, rtdetr

EMPTY = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262"
ABC = "6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85"


@pytest.fixture
def folders(project):
    """A dataset that counts from 1, and two folders to work in."""
    for split in ["train", "val"]:
        project.write(f"work/data/labels/{split}/a.txt", "1 .5 .5 .2 .2\n2 .4 .4 .2 .2\n")
    project.write("work/data/labels/classes.txt", "unused\ncat\ndog\n")
    return [folder(project, f"work/{name}") for name in ["data", "code", "other"]]


def folder(project, name):
    project.path(name).mkdir(exist_ok=True)
    return Project(project.root / name)


def shift(where):
    return where.run("fix", "../data/labels", "--num-classes", 2, "--apply")


@pytest.mark.parametrize("path", ["../data", "../data/labels", "../data/labels/val/a.txt"])
def test_undo_works_from_anywhere(project, folders, path):
    _, code, other = folders
    before = project.snapshot()
    assert shift(code).returncode == 0
    shutil.rmtree(code.root)

    assert other.run("fix", "--undo").returncode == 2
    assert (other.run("fix", "--undo", path).returncode, project.snapshot()) == (0, before)


def test_undo_needs_no_path_where_the_fix_was_made(project, folders):
    before = project.snapshot()
    shift(folders[1])
    assert (folders[1].run("fix", "--undo").returncode, project.snapshot()) == (0, before)
    assert folders[0].run("fix", "--undo").returncode == 2


def test_the_history_moves_with_the_data(project, folders):
    data, code, _ = folders
    before = data.snapshot()
    shift(code)
    moved = Project(data.root.rename(project.root / "moved"))
    assert (project.run("fix", "--undo", "moved").returncode, moved.snapshot()) == (0, before)


def test_undo_takes_the_latest_repair_of_the_path_and_no_other(project):
    for name in ["a", "b"]:
        project.write(f"{name}/train.csv", "label\n1\n2\n")
        project.run("fix", f"{name}/train.csv", "--num-classes", 2, "--apply")

    project.run("fix", "--undo", "a/train.csv")
    assert [project.read(f"{name}/train.csv") for name in "ab"] == ["label\n1\n2\n", "label\n0\n1\n"]


def test_a_setting_is_undone_through_its_config_from_elsewhere(project):
    inner = Project(project.root / "project")
    config = rtdetr(inner, coco([1, 2, 3]))
    before = project.snapshot()
    assert folder(project, "a").run("fix", f"../project/{config}", "--apply").returncode == 0
    assert (project.run("fix", "--undo", f"project/{config}").returncode, project.snapshot()) == (0, before)


def test_no_history_is_left_inside_a_folder_of_labels(project):
    project.image("masks/a.png", [[1, 2]])
    assert project.run("fix", "masks", "--num-classes", 2, "--apply").returncode == 0
    assert os.listdir(project.root / "masks") == ["a.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="takes the lock with flock")
@pytest.mark.parametrize("held", ["work/data", "work/data/labels/val", "work"])
def test_a_fix_gives_way_to_another_that_covers_any_of_its_files(project, folders, held):
    import fcntl

    before = project.snapshot()
    with project.path(f"{held}/.inbounds/lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        refused = shift(folders[1])
    assert (refused.returncode, "another fix is running" in refused.stderr, project.snapshot()) == (2, True, before)


@pytest.mark.skipif(not shutil.which("strace"), reason="kills the command with strace")
@pytest.mark.parametrize("call", ["rename", "unlink"])
def test_a_kill_at_any_step_is_seen_from_every_folder_and_loses_nothing(project, folders, call):
    _, code, other = folders
    before = project.snapshot()
    shift(code)
    after = project.snapshot()
    code.run("fix", "--undo")

    mixtures = 0
    for step in range(1, 100):
        calls = f"/^{call}"
        strace = [
            "strace",
            "-f",
            "-o",
            os.devnull,
            "-e",
            f"trace={calls}",
            "-e",
            f"inject={calls}:signal=KILL:when={step}",
        ]
        command = [BINARY, "fix", "../data/labels", "--num-classes=2", "--apply"]
        if subprocess.run([*strace, *command], cwd=code.root, capture_output=True).returncode == 0:
            break

        visible = {name: state for name, state in project.snapshot().items() if not name.endswith(".inbounds")}
        if visible not in (before, after):
            mixtures += 1
            assert "unfinished-fix" in other.check("../data/labels/val", "--num-classes", 3).rules
            assert "half repaired" in other.run("init", "../data/labels").stderr
            assert "half repaired" in code.run("run", "--", sys.executable, "-c", "").stderr

        other.run("fix", "--undo", "../data/labels")
        assert project.snapshot() == before, step
    assert step > 3 and project.snapshot() == after and (mixtures > 0 or call == "unlink")


@pytest.mark.parametrize("interrupted", [False, True])
@pytest.mark.parametrize("path", [[], ["data/a.txt"]])
def test_a_version_1_journal_in_the_working_directory_is_undone(project, path, interrupted):
    entry = {"path": project.write("data/a.txt", ""), "before": ABC, "after": [EMPTY]}
    project.write(".inbounds/fixes/000001/journal.json", {"version": 1, "map": [], "files": [entry]})
    project.write(".inbounds/fixes/000001/originals/0", "abc")

    if interrupted:
        project.write(".inbounds/unfinished", "000001")
    else:
        project.run("fix", project.write("data/b.csv", "label\n1\n2\n"), "--num-classes", 2, "--apply")
        project.run("fix", "--undo")
        assert (project.read("data/a.txt"), project.read("data/b.csv")) == ("", "label\n1\n2\n")
    assert (project.run("fix", "--undo", *path).returncode, project.read("data/a.txt")) == (0, "abc")


def test_a_map_in_a_version_1_journal_is_not_applied_again(project):
    flags = ["--num-classes", 2, "--map", "1=0", "--map", "2=1", "--apply"]
    project.run("fix", project.write("a.csv", "label\n1\n2\n"), *flags)
    (entry,) = json.loads(project.read(".inbounds/fixes/000001/journal.json"))["files"]
    del entry["maps"]
    project.write(".inbounds/fixes/000001/journal.json", {"version": 1, "map": [[2, 1], [1, 0]], "files": [entry]})

    assert (project.run("fix", "a.csv", *flags).returncode, project.read("a.csv")) == (0, "label\n0\n1\n")


def test_a_journal_cannot_replace_a_file_that_it_does_not_know(project):
    entry = {"path": project.write("notes.txt", "mine"), "before": ABC, "after": [""]}
    project.write(".inbounds/fixes/000001/journal.json", {"version": 2, "files": [entry]})
    project.write(".inbounds/fixes/000001/originals/0", "abc")
    assert (project.run("fix", "--undo").returncode, project.read("notes.txt")) == (2, "mine")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_repaired_and_undone(project):
    name = project.write(os.fsdecode(b"labels/caf\xe9.txt"), "1 .5 .5 .2 .2\n2 .4 .4 .2 .2\n")
    before = project.snapshot()
    assert (project.run("fix", "labels", "--num-classes", 2, "--apply").returncode, project.read(name)[0]) == (0, "0")
    assert (project.run("fix", "--undo").returncode, project.snapshot()) == (0, before)


def test_a_half_repair_deep_inside_a_folder_of_labels_is_seen_from_above(project):
    for city in "ab":
        project.image(f"masks/{city}/1.png", [[1, 2]])
    inner = Project(project.root / "masks/a")
    inner.run("fix", "--labels", "masks", "--num-classes", 2, "--leave", "../b", "--apply")
    inner.write(".inbounds/unfinished", "000001")
    assert "inbounds fix --undo masks/a" in project.check("masks", "--num-classes", 3).text

    assert project.run("fix", "--undo", "masks/a").returncode == 0
    assert inner.run("fix", "..", "--num-classes", 2, "--apply").returncode == 0
    assert inner.run("fix", "--undo").returncode == 0
