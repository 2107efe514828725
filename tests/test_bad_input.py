import json
import os

import pytest
from conftest import ROOT, coco, rtdetr

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "empty"),
        (json.dumps(coco([0]))[:-20], "cut short"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        ("<!DOCTYPE html><title>404</title>", "web page"),
        (b"\x1f\x8b\x08\x00", "gzip"),
        ("[1, 2]", "JSON list"),
        ('{"a": 1}', "not COCO"),
        ('{"annotations": [' + "[" * 100_000, "nested"),
        ('{"annotations": [], "annotations": []}', "twice"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_label_file_is_named_and_the_rest_is_checked(project, content, cause):
    config = rtdetr(project, coco([0]))
    project.write("val.json", content)
    result = project.check(config)
    assert (result.verdict, result.code) == ("unknown", 2)
    assert "val.json" in result.only("unreadable-file")["message"]
    assert cause in result.only("unreadable-file")["message"]
    project.write("train.json", coco([3]))
    assert project.check(config).outcome == ("crash", [3])


@pytest.mark.parametrize(
    "content, cause",
    [
        ("__include__: [run.yml]", "cycle"),
        (LAUGHS, "aliases"),
        ("a: " + "[" * 5000, "nested|not valid"),
        ("a: [", "not valid YAML"),
        ("", "empty"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_config_is_named(project, content, cause):
    config = rtdetr(project, coco([0]))
    project.write("configs/data.yml", content)
    result = project.check(config)
    assert result.verdict == "unknown"
    assert any(word in result.only("unreadable-file")["message"] for word in cause.split("|"))


@pytest.mark.parametrize(
    "source",
    ["x = " + "(" * 100_000, "x = " + "not " * 400_000 + "1", "x = 1" + "+1" * 900_000, "x = a" + ".b" * 900_000],
    ids=["brackets", "nots", "sums", "attributes"],
)
def test_extreme_python_gets_a_verdict(project, source):
    assert project.check(project.write("train.py", source), "--framework", "super-gradients").verdict == "unknown"


def test_a_pipe_is_refused_without_waiting(project):
    os.mkfifo(project.path("a.json"))
    assert "pipe" in project.check("a.json", "--num-classes", 3).only("unreadable-file")["message"]


def test_names_from_the_data_cannot_steer_the_terminal(project):
    config = rtdetr(project, coco([3], {3: "\x1b]0;title\x07\x9b2J\u202e"}))
    for args in [["--verbose"], ["--format", "json"]]:
        assert not set(project.run("check", config, *args).stdout) & set("\x1b\x07\x9b")


def test_colour_follows_the_environment(project):
    config = rtdetr(project, coco([3]))
    assert "\x1b[" in project.run("check", config, env={"CLICOLOR_FORCE": "1"}).stdout
    assert "\x1b[" not in project.run("check", config, env={"CLICOLOR_FORCE": "1", "NO_COLOR": "1"}).stdout


def test_the_rule_reference_is_current(project):
    assert project.run("rule", "--all").stdout == (ROOT / "docs/rules.md").read_text()
