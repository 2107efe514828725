import pytest
from conftest import timesformer


@pytest.mark.parametrize(
    "text, outcome",
    [
        ("a.mp4 0\r\nb.mp4 +5", ("clean", [])),
        ("a.mp4 0_6\n", ("crash", [6])),
        ("a.mp4 -100\n", ("silent-error", [-100])),
        ("a.mp4 1\n\n", ("crash", [])),
        ("a.mp4 1 \n", ("crash", [])),
        ("a b.mp4 1\n", ("crash", [])),
        ("a.mp4 1.0\n", ("crash", [])),
        ("path,label\na.mp4,6\n", ("crash", [6])),
        ("\ufeffa.mp4 1\n", ("silent-error", [])),
        ("", ("crash", [])),
    ],
)
def test_lines_are_split_as_the_loader_splits_them(project, text, outcome):
    assert project.check(timesformer(project, text)).outcome == outcome


def test_a_missing_clips_label_never_reaches_the_loss(project):
    config = timesformer(project, "a.mp4 1\ngone.mp4 9\n")
    project.write("a.mp4", "")
    result = project.check(config)
    assert result.verdict == "clean"
    assert "missing-image" in result.rules


def test_slowfast_gives_label_zero_to_a_line_that_it_cannot_split(project):
    timesformer(project, "a.mp4,1\n")
    project.write("run.yaml", "DATA: {PATH_TO_DATA_DIR: data}")
    assert project.check("--", "python", "run_net.py", "--cfg", "run.yaml", "--opts").verdict == "silent-error"


@pytest.mark.parametrize(
    "settings, rule",
    [("MODEL: {NUM_CLASSES: 4}", "too-few-outputs"), ("MODEL: {NUM_CLASSES: 6.0}", "invalid-setting")],
)
def test_settings_that_crash_with_valid_labels(project, settings, rule):
    assert [error["rule"] for error in project.check(timesformer(project, "a.mp4 1\n", settings)).errors] == [rule]


def test_a_second_model_block_replaces_the_first(project):
    config = timesformer(project, "a.mp4 450\n", "MODEL: {NUM_CLASSES: 600}\nMODEL: {ARCH: vit}\n")
    assert project.check(config).outcome == ("crash", [450])


def test_ssv2_labels_come_from_the_templates_in_use(project):
    config = timesformer(project, "", "TRAIN: {DATASET: Ssv2}\nTEST: {DATASET: ssv2}\nMODEL: {NUM_CLASSES: 6}")
    project.write("data/something-something-v2-labels.json", {"Push it": "6", "Unused": "99"})
    for videos, frames in [("train", "train"), ("validation", "val")]:
        project.write(f"data/something-something-v2-{videos}.json", [{"id": "1", "template": "Push [it]"}])
        project.write(f"data/{frames}.csv", 'original_vido_id video_id frame_id path labels\n1 0 0 1/0.jpg ""\n')
    assert project.check(config).outcome == ("crash", [6])


def test_a_misspelt_class_count_is_pointed_out(project):
    result = project.check(timesformer(project, "a.mp4 1\n", "MODEL:\n  NUM_CLASS: 6\n"))
    assert "NUM_CLASS does not set" in result.only("invalid-setting")["message"]
