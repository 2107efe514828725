import pytest

CONFIG = """
default_scope = 'mmpretrain'
data_preprocessor = dict(num_classes=1000)
model = dict(type='ImageClassifier', head=dict(type='LinearClsHead', num_classes=3))
train_dataloader = dict(dataset=dict(type='CustomDataset', data_root='data', data_prefix='train'))
val_dataloader = dict(dataset=dict(type='CustomDataset', data_root='data', data_prefix='val'))
val_evaluator = dict(type='Accuracy', topk=(1,))
"""


def classifier(project, config=CONFIG):
    for split in ["train", "val"]:
        for name in ["ant", "bee", "cat"]:
            project.image(f"data/{split}/{name}/a b.png")
    return project.write("run.py", config)


@pytest.mark.parametrize(
    "option, verdict, words",
    [
        ("model.head.num_classes=3", "clean", ""),
        ("model.head.num_classes=2", "crash", "does not fit a head with 2 classes"),
        ("val_evaluator.topk=1,5", "crash", "top-5 accuracy"),
        ("data_preprocessor.to_onehot=True", "crash", "data_preprocessor.num_classes is 1000"),
        ("model.head.loss.num_classes=1000", "crash", "model.head.loss.num_classes is 1000"),
        ("model.head.loss.class_weight=1,2", "crash", "class_weight has 2 entries"),
        ("train_dataloader.dataset.type=ImageNet", "crash", "gives 1,000 classes"),
        ("train_dataloader.dataset.classes=ant,bee", "crash", "has 3 folders"),
        ("train_dataloader.dataset.type=Mine", "unknown", "Mine"),
        ("model.head.type=MultiLabelLinearClsHead", "unknown", "not modelled"),
    ],
)
def test_class_folders_against_every_count(project, option, verdict, words):
    result = project.check(classifier(project), "--set", option)
    assert (result.json["framework"], result.verdict) == ("mmpretrain", verdict)
    assert words in result.text


@pytest.mark.parametrize(
    "lines, outcome",
    [
        ("ant/a b.png 0\nbee/a b.png 2 \n", ("clean", [])),
        ("ant/a b.png 1\nbee/a b.png 3\n", ("crash", [3])),
        ("ant/a b.png 0\n\nbee/a b.png 1\n", ("crash", [])),
    ],
)
def test_a_list_is_split_at_its_last_space(project, lines, outcome):
    project.write("data/train.txt", lines)
    assert project.check(classifier(project), "--set", "train_dataloader.dataset.ann_file=train.txt").outcome == outcome


def test_the_preprocessor_is_raised_with_the_head(project):
    config = CONFIG.replace("num_classes=1000", "num_classes=2, to_onehot=True").replace("classes=3", "classes=2")
    assert project.run("fix", classifier(project, config), "--apply").returncode == 0
    assert project.read("run.py").count("num_classes=3") == 2


def test_a_config_of_mmclassification(project):
    config = """
        model = dict(type='ImageClassifier', head=dict(num_classes=2))
        data = dict(train=dict(type='CustomDataset', data_prefix='data/train'))
        """
    assert project.check(classifier(project, config)).outcome == ("crash", [2])


@pytest.mark.parametrize("name, verdict", [("a.webp", "silent-error"), ("notes.txt", "clean")])
def test_a_class_whose_images_are_all_skipped_is_lost(project, name, verdict):
    config = classifier(project)
    (project.root / "data/train/bee/a b.png").rename(project.root / "data/train/bee" / name)

    assert project.check(config).verdict == verdict
