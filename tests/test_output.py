import json
import os
import re
import shutil
import subprocess

import jsonschema
import pytest
from conftest import ROOT, coco, rtdetr

import inbounds

HOSTILE = "</text><script>document.body.id='ran'</script><img src=x onerror=\"document.body.id='ran'\">\n::error::%"


def output(project, format, *args):
    return project.run("check", "--format", format, *args).stdout


def test_json_follows_the_published_schema(project):
    schema = json.loads((ROOT / "docs/report.schema.json").read_text())
    project.image("masks/a.png", [[0, 5]])
    for args in [[ROOT / "examples/rtdetr"], ["masks", "--num-classes", 2], ["absent"]]:
        jsonschema.validate(project.check(*args).json, schema)


def test_sarif_points_at_the_record(project):
    shutil.copytree(ROOT / "examples/rtdetr", project.root / "a b")
    log = json.loads(output(project, "sarif", "a b"))
    (run,) = log["runs"]
    result = run["results"][0]
    place = result["locations"][0]["physicalLocation"]
    assert (log["version"], result["level"], place["artifactLocation"]["uri"]) == (
        "2.1.0",
        "error",
        "a%20b/data/train.json",
    )
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "label-out-of-range"
    assert '"category_id": 3' in project.read("a b/data/train.json").splitlines()[place["region"]["startLine"] - 1]


def test_github_annotations_cannot_be_forged_by_the_data(project):
    lines = output(project, "github", rtdetr(project, coco([3], {3: "x\n::error::%"}))).splitlines()
    assert lines[0].startswith("::error file=train.json,line=1,col=")
    assert [line.startswith("::error") for line in lines].count(True) == 1


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "powershell"])
def test_completions(project, shell):
    assert "num-classes" in project.run("completions", shell).stdout


@pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="needs Chromium")
def test_the_page_works_offline_and_keeps_text_as_text(project):
    config = rtdetr(project, coco([0, 3], {0: "a", 3: HOSTILE}))
    for n in range(2):
        project.image(f"images/{n}.png")
    probe = "<script>onload = () => document.title = [...document.images].map(i => i.naturalWidth)</script>"
    page = output(project, "html", config)
    assert not re.search(r"(src|href)=\"(?!data:|#)|url\(|@import", page)
    # The page's own policy forbids scripts. Without it, only escaping stands between the name and a script.
    project.write("page.html", (re.sub("<meta http-equiv[^>]*>", "", page) + probe).encode())
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --user-data-dir=profile --dump-dom"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    command = ["chromium", *flags.split(), project.path("page.html").as_uri()]
    dom = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120).stdout
    assert "<title>32</title>" in dom
    assert "<body>" in dom
    assert "&lt;script&gt;" in dom
    assert 'class="box"' in dom


def test_the_page_stays_small(project):
    page = output(project, "html", project.write("a.json", coco(list(range(1203)) * 20)), "--num-classes", 1200)
    assert len(page) < 400_000
    assert "limit 1200" in page


def test_a_result_shows_the_page_in_a_notebook():
    view = inbounds.check(ROOT / "examples/rtdetr")._repr_html_()
    assert view.startswith("<iframe sandbox") and "data:image/jpeg" in view


def test_an_ignored_error_is_not_said_to_fit(project):
    project.write("a.csv", "label\n0\n5\n")
    shown = project.run("check", "a.csv", "--num-classes", 2, "--ignore", "label-out-of-range").stdout
    assert "clean: no errors but those left out" in shown
