import pytest

LABELS = {"background": 0, "organ": 1, "lesion": 2}
REGIONS = {"background": 0, "whole": [1, 2], "core": 2}


def dataset(project, pixels, labels=LABELS, name="Dataset007_Parts", channel="_0000", palette=None, **keys):
    project.image(f"{name}/imagesTr/a{channel}.png")
    project.image(f"{name}/labelsTr/a.png", pixels, palette)
    project.image(f"{name}/labelsTr/no_image.png", [[99]])
    config = {"channel_names": {"0": "CT"}, "labels": labels, "numTraining": 1, "file_ending": ".png", **keys}
    project.write(f"{name}/dataset.json", config)
    return name


@pytest.mark.parametrize(
    "pixels, settings, outcome",
    [
        ([[0, 1, 2]], {}, ("clean", [])),
        ([[0, 3]], {}, ("crash", [3])),
        ([[0, 255]], {}, ("crash", [255])),
        ([[0, 1, 3]], {"labels": {**LABELS, "ignore": 3}}, ("clean", [])),
        ([[0, 1]], {"labels": {**LABELS, "ignore": 255}}, ("crash", [])),
        ([[0, 1]], {"labels": {"background": "0", "organ": "1"}}, ("clean", [])),
        ([[0, 1]], {"labels": {"0": "background", "1": "organ"}}, ("crash", [])),
        ([[0, 4]], {"labels": {"background": 0, "organ": 4}}, ("crash", [4])),
        ([[0, 1, 2]], {"labels": REGIONS, "regions_class_order": [1, 2]}, ("clean", [])),
        ([[0, 1, 3]], {"labels": REGIONS, "regions_class_order": [1, 2]}, ("silent-error", [3])),
        ([[0, 1, 2]], {"labels": REGIONS}, ("crash", [])),
        ([[0, 1]], {"channel": ""}, ("crash", [99])),
        ([[0, 1]], {"palette": [0, 0, 0, 128, 0, 0]}, ("crash", [1])),
        ([[0, 1]], {"file_ending": ".nrrd"}, ("unknown", [])),
    ],
)
def test_masks_against_the_declared_labels(project, pixels, settings, outcome):
    result = project.check(dataset(project, pixels, **settings))
    assert (result.json["framework"], result.outcome) == ("nnunet", outcome)


def test_cases_that_are_listed_one_by_one(project):
    cases = {"a": {"images": ["imagesTr/a_0000.png"], "label": "labelsTr/a.png"}}
    folder = dataset(project, [[0, 3]], dataset=cases)
    assert project.check(folder).verdict == "unknown"

    project.path(f"{folder}/labelsTr/no_image.png").unlink()
    assert project.check(folder).outcome == ("crash", [3])


@pytest.mark.parametrize(
    "line, verdict",
    [
        ("nnUNetv2_train 7 2d 0", "crash"),
        ("nnUNetv2_train Dataset008_Sound 2d 0", "clean"),
        ("nnUNetv2_plan_and_preprocess -d 007", "crash"),
        ("nnUNetv2_plan_and_preprocess -d 8 7 --verbose", "crash"),
        ("nnUNetv2_plan_and_preprocess -d 8 -np 7", "clean"),
        ("CUDA_VISIBLE_DEVICES=1 nnUNetv2_train 7 2d 0", "crash"),
        ("nnUNetv2_train 9 2d 0", "unknown"),
    ],
)
def test_the_launch_line_picks_the_dataset(project, line, verdict):
    dataset(project, [[0, 3]], name="raw/Dataset007_Parts")
    dataset(project, [[0, 1, 2]], name="raw/Dataset008_Sound")
    assert project.check("--", *line.split(), env={"nnUNet_raw": "raw"}).verdict == verdict


@pytest.mark.parametrize(
    "lines, args, verdict",
    [
        ("export nnUNet_raw=raw\nnnUNetv2_train 7 2d $SLURM_ARRAY_TASK_ID", [], "crash"),
        ("export nnUNet_raw=raw\nfor fold in 0 1; do\n  nnUNetv2_train 8 2d $fold --npz\ndone", [], "clean"),
        ("export nnUNet_raw=raw\nnnUNetv2_train 8 2d 0\nnnUNetv2_train 7 2d 0", [], "crash"),
        ("export nnUNet_raw=$SCRATCH/raw\nnnUNetv2_train 7 2d 0", [], "crash"),
        ("export nnUNet_raw=/gpfs/scans\nnnUNetv2_train 7 2d 0", ["--data", "raw"], "crash"),
        ("export nnUNet_raw=raw\nnnUNetv2_train $(cat id) 2d 0", [], "unknown"),
    ],
)
def test_a_job_script(project, lines, args, verdict):
    dataset(project, [[0, 3]], name="raw/Dataset007_Parts")
    dataset(project, [[0, 1, 2]], name="raw/Dataset008_Sound")
    result = project.check(project.write("job.sh", lines), *args)
    assert (result.json["framework"], result.verdict) == ("nnunet", verdict)
