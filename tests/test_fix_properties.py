"""What must hold after any renumbering, tried on generated projects of every format that `fix` edits."""

import csv
import json
import random
import subprocess

import pytest
import yaml
from conftest import BINARY
from label_formats import FORMATS

FAULTS = ["from-one", "gaps", "shuffled-by-map", "from-one-by-map"]
SEEDS = range(3)


def by_index(names):
    return [names.get(index, f"unused {index}") for index in range(max(names) + 1)]


# For each file that may name the classes: how to write it, and how to read it as a table from id to name.
NAME_FILES = {
    "classes.txt": (
        lambda names: "".join(f"{name}\r\n" for name in by_index(names)),
        lambda text: dict(enumerate(text.splitlines())),
    ),
    "id2label.json": (
        lambda names: json.dumps(names),
        lambda text: {int(id): name for id, name in json.loads(text).items()},
    ),
    "label2id.json": (
        lambda names: json.dumps({name: id for id, name in names.items()}, indent=2),
        lambda text: {id: name for name, id in json.loads(text).items()},
    ),
    "dataset.yaml": (lambda names: yaml.safe_dump({"names": names}), lambda text: yaml.safe_load(text)["names"]),
    "data.yaml": (
        lambda names: yaml.safe_dump({"names": by_index(names)}, default_flow_style=None),
        lambda text: dict(enumerate(yaml.safe_load(text)["names"])),
    ),
}


def numbering(fault, size, rng):
    """The stored ids, and the flags that repair them."""
    if fault == "gaps":
        return sorted(rng.sample(range(size + 1, 60), size)), ["--strategy=compact"]
    if fault == "shuffled-by-map":
        ids = rng.sample(range(size), size)
        return ids, [f"--map={old}={new}" for old, new in zip(ids, ids[1:] + ids[:1])]

    ids = list(range(1, size + 1))
    return ids, [f"--map={id}={id - 1}" for id in ids] if fault == "from-one-by-map" else []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", FORMATS)
def test_a_renumbering_is_whole_keeps_every_name_happens_once_and_is_undone(project, kind, fault, seed):
    rng = random.Random(f"{kind} {fault} {seed}")
    form, size = FORMATS[kind], rng.randint(2, 7)
    ids, flags = numbering(fault, size, rng)
    names = {id: f"class {letter}" for id, letter in zip(ids, "abcdefg")}

    # The command is told of the first splits only.
    splits = ["train", "val", *rng.sample(["test", "fold2_train", "fold2_val"], rng.randint(1, 2))]
    paths = {split: project.path(f"set/{form.path(split)}") for split in splits}
    for split, path in paths.items():
        labels = rng.choices(ids, k=rng.randint(2, 7)) + (ids if split == "train" else [])
        form.write(path, labels, names, rng)
    name_files = rng.sample(sorted(NAME_FILES), 2)
    for name in name_files:
        project.write(f"set/{name}", NAME_FILES[name][0](names).encode())

    def read():
        tables = {name: NAME_FILES[name][1](project.read(f"set/{name}")) for name in name_files}
        return {split: form.read(path) for split, path in paths.items()}, tables

    def fix(*args):
        process = subprocess.run([BINARY, "fix", "--format=json", *args], cwd=project.root / "set", capture_output=True)
        return json.loads(process.stdout)

    named = [f"--data={form.path(split)}" for split in splits[: rng.randint(1, 2)]]
    command = [*named, f"--num-classes={size}", *flags, "--apply"]
    original, (before, _) = project.snapshot(), read()
    result = fix(*command)
    assert (result["outcome"], result["verdict"]) == ("applied", "clean"), result

    after, tables = read()
    moves = {pair for split in splits for pair in zip(before[split].labels, after[split].labels)}
    assert sorted(old for old, _ in moves) == sorted(ids), "the files do not share one numbering"
    assert sorted(new for _, new in moves) == list(range(size))

    for split in splits:
        assert after[split].rest == before[split].rest
        for place, table in {**tables, **after[split].meanings}.items():
            assert [table.get(new) for new in after[split].labels] == [names[old] for old in before[split].labels], (
                place
            )

    rows = csv.DictReader((project.root / "set" / result["mapping"]).read_text().splitlines())
    assert {(int(row["old"]), int(row["new"]), row["name"]) for row in rows} == {
        (old, new, names[old]) for old, new in moves if old != new
    }

    repaired = project.snapshot()
    assert (fix(*command)["outcome"], project.snapshot()) == ("unchanged", repaired)

    assert project.run("fix", "--undo", paths["train"]).returncode == 0
    assert project.snapshot() == original
