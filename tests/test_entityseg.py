import itertools
import random

import numpy as np
import pytest
from conftest import coco
from PIL import Image


def write(project, ids, sizes, crop):
    rows = []
    for id in np.unique(ids)[1:]:
        ys, xs = np.nonzero(ids == id)
        rows.append([xs.min(), ys.min(), xs.max(), ys.max(), 5, 1, id])
    np.savez_compressed(project.path("datasets/coco/entity_train2017/0.npz"), map=[ids, ids], bounding_box=rows)
    project.write("train.json", coco([{"category_id": 0, "image_id": 0}] * len(rows)))
    project.write("register.py", "register_coco_instances('parts', {}, 'train.json', 'images')")
    config = {
        "MODEL": {"META_ARCHITECTURE": "EntityFPN", "CONDINST": {"CLASS_AGNOSTIC": True}},
        "DATASETS": {"TRAIN": ["parts"]},
        "INPUT": {
            "MIN_SIZE_TRAIN": sizes,
            "CROP": {"ENABLED": bool(crop), "TYPE": "absolute_range", "SIZE": crop or [1, 1]},
        },
    }
    return project.write("entity.yaml", config), rows


def some_draw_crashes(ids, rows, sizes, crop):
    """Tries every draw, with Pillow's own resize."""
    height, width = ids.shape
    shapes = itertools.product(range(crop[0], crop[1] + 1), repeat=2) if crop else [ids.shape]
    for (h, w), size in itertools.product(shapes, sizes):
        out = (int(w * size / min(h, w) + 0.5), int(h * size / min(h, w) + 0.5))
        for y, x in itertools.product(range(height - h + 1), range(width - w + 1)):
            top = np.asarray(Image.fromarray(ids[y : y + h, x : x + w]).resize(out, Image.NEAREST)).max()
            boxes = (
                ((np.array(rows)[:, :4] - [x, y, x, y]) * ([out[0] / w, out[1] / h] * 2)).astype(int).clip(0, out * 2)
            )
            if any(row[6] > top and box[2] > box[0] and box[3] > box[1] for row, box in zip(rows, boxes)):
                return True
    return False


@pytest.mark.parametrize("seed", range(60))
def test_the_verdict_equals_trying_every_draw(project, seed):
    rng = random.Random(seed)
    ids = np.zeros((20, 24), np.uint8)
    for id in (1, 2, 3):
        for _ in range(rng.choice([1, 1, 2])):
            x, y = rng.randrange(20), rng.randrange(16)
            ids[y : y + rng.randint(2, 9), x : x + rng.randint(2, 9)] = id
    sizes, crop = rng.choice([[30], [7, 9], [12], [17, 20]]), rng.choice([None, [12, 12], [15, 17]])
    config, rows = write(project, ids, sizes, crop)
    assert project.check(config).verdict == ("crash" if some_draw_crashes(ids, rows, sizes, crop) else "clean")


def test_the_finding_names_the_image_and_a_draw(project):
    ids = np.zeros((20, 20), np.uint8)
    ids[0, :] = ids[:, 0] = 1
    finding = project.check(write(project, ids, [20], [10, 10])[0]).only("instance-id-lost")
    assert finding["locations"][0]["path"].endswith("0.npz")
    assert "the 10x10 crop at x=1, y=1" in finding["found"]


def test_the_built_in_name_needs_the_panoptic_categories(project):
    config, _ = write(project, np.pad(np.ones((4, 4), np.uint8), 2), [8], None)
    project.write("datasets/coco/annotations/entity_train2017.json", coco([0], range(133)))
    assert project.check(config).verdict == "clean"
    (error,) = project.check(config, "--set", "DATASETS.TRAIN=('coco_2017_train_entity',)").errors
    assert error["rule"] == "category-list"
