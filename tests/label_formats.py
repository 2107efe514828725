"""Writes and reads one split in every format that `fix` edits, with the libraries that loaders use.

A reader gives the labels in order, everything else in the files, and each table from id to meaning that they carry.
"""

import csv
import json
from dataclasses import dataclass, field
from xml.etree import ElementTree

import nibabel
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from conftest import coco
from PIL import Image, PngImagePlugin

FORMATS = {}


@dataclass
class Split:
    labels: list
    rest: object
    meanings: dict = field(default_factory=dict)


def label_format(kind):
    FORMATS[kind.__name__.lower()] = kind()
    return kind


class OneFile:
    def path(self, split):
        return f"{split}.{self.suffix}"


class Folder:
    """A file for every three labels."""

    def path(self, split):
        return f"labels/{split}"

    def write(self, path, labels, names, rng):
        path.mkdir()
        for start in range(0, len(labels), 3):
            self.write_one(path / f"{start:03}.{self.suffix}", labels[start : start + 3], names, rng)

    def read(self, path):
        parts = [self.read_one(file) for file in sorted(path.glob(f"*.{self.suffix}"))]
        labels = [label for part in parts for label in part.labels]
        return Split(labels, [part.rest for part in parts])


@label_format
class Csv(OneFile):
    suffix = "csv"

    def write(self, path, labels, names, rng):
        with path.open("w", newline="") as file:
            writer = csv.writer(file, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
            writer.writerows(
                [("text", "label", "size"), *((f"a, {n}", label, label) for n, label in enumerate(labels))]
            )

    def read(self, path):
        rows = list(csv.DictReader(path.read_text().splitlines()))
        return Split([int(row.pop("label")) for row in rows], rows)


@label_format
class JsonLines(OneFile):
    suffix = "jsonl"

    def write(self, path, labels, names, rng):
        path.write_text("".join(json.dumps({"size": label, "labels": [label]}) + "\n" for label in labels))

    def read(self, path):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        return Split([row.pop("labels")[0] for row in rows], rows)


@label_format
class JsonList(OneFile):
    suffix = "json"

    def write(self, path, labels, names, rng):
        path.write_text(json.dumps([{"label": label, "size": label} for label in labels], indent=rng.choice([None, 1])))

    def read(self, path):
        rows = json.loads(path.read_text())
        return Split([row.pop("label") for row in rows], rows)


@label_format
class List(OneFile):
    suffix = "txt"

    def write(self, path, labels, names, rng):
        path.write_text("".join(f"clips/{n}.mp4 {label}\n" for n, label in enumerate(labels)))

    def read(self, path):
        rows = [line.split() for line in path.read_text().splitlines()]
        return Split([int(row.pop()) for row in rows], rows)


@label_format
class Coco(OneFile):
    """With LVIS's lists of categories on each image."""

    suffix = "json"
    lists = ("neg_category_ids", "not_exhaustive_category_ids")

    def write(self, path, labels, names, rng):
        data = coco(labels, dict(rng.sample(sorted(names.items()), len(names))))
        for image in data["images"]:
            image.update({key: rng.sample(sorted(names), rng.randint(0, 2)) for key in self.lists})
        path.write_text(json.dumps(dict(rng.sample(sorted(data.items()), 3)), indent=rng.choice([None, 1])))

    def read(self, path):
        data = json.loads(path.read_text())
        names = {category["id"]: category["name"] for category in data.pop("categories")}
        for image in data["images"]:
            image.update({key: [names.get(id) for id in image[key]] for key in self.lists})
        return Split([record.pop("category_id") for record in data["annotations"]], data, {"categories": names})


@label_format
class Yolo(Folder):
    suffix = "txt"

    def write_one(self, path, labels, names, rng):
        path.write_text("".join(f"{label} 0.{n + 3} 0.5 0.2 0.1\n" for n, label in enumerate(labels)))

    def read_one(self, path):
        rows = [line.split() for line in path.read_text().splitlines()]
        return Split([int(row.pop(0)) for row in rows], rows)


@label_format
class Voc(Folder):
    suffix = "xml"

    def write_one(self, path, labels, names, rng):
        objects = "".join(f"<object><name>{label}</name><pose>{label}</pose></object>" for label in labels)
        path.write_text(f"<annotation>{objects}</annotation>")

    def read_one(self, path):
        objects = ElementTree.parse(path).findall("object")
        return Split([int(one.findtext("name")) for one in objects], [one.findtext("pose") for one in objects])


class Picture(Folder):
    def read_one(self, path):
        with Image.open(path) as image:
            colours = np.array(image.convert("RGB")).tolist() if image.mode == "P" else None
            note = image.tag_v2.get(270) if image.format == "TIFF" else image.info.get("note")
            rest = (image.mode, colours, note, image.info.get("compression"))
            return Split(np.array(image)[0].tolist(), rest)

    def picture(self, labels, rng, types):
        dtype = rng.choice(types)
        image = Image.fromarray(np.array([labels, labels], np.uint8 if dtype == "palette" else dtype))
        if dtype == "palette":
            image.putpalette([channel for index in range(256) for channel in (index, 255 - index, 9)])
        return image


@label_format
class Png(Picture):
    suffix = "png"

    def write_one(self, path, labels, names, rng):
        notes = PngImagePlugin.PngInfo()
        notes.add_text("note", "drawn twice")
        self.picture(labels, rng, [np.uint8, np.uint16, "palette"]).save(path, pnginfo=notes)


@label_format
class Tiff(Picture):
    suffix = "tif"

    def write_one(self, path, labels, names, rng):
        image = self.picture(labels, rng, [np.uint8, np.uint16, np.int32, np.float32, "palette"])
        compression = rng.choice([None, "tiff_lzw", "tiff_adobe_deflate", "packbits"])
        image.save(path, compression=compression, description="drawn twice")


@label_format
class Bmp(Picture):
    suffix = "bmp"

    def write_one(self, path, labels, names, rng):
        self.picture(labels, rng, [np.uint8]).save(path)


@label_format
class Nifti(Folder):
    suffix = "nii.gz"

    def write_one(self, path, labels, names, rng):
        voxels = np.array(labels, rng.choice([np.uint8, np.int16, np.float32])).reshape(-1, 1, 1)
        volume = nibabel.Nifti1Image(voxels, np.diag([0.5, 2, 3, 1]))
        volume.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"\1\2\3 scanner"))
        nibabel.save(volume, path)

    def read_one(self, path):
        volume = nibabel.load(path)
        rest = (volume.header.binaryblock, [extension.get_content() for extension in volume.header.extensions])
        return Split(np.asarray(volume.dataobj).ravel().tolist(), rest)


def array(labels, rng):
    return np.array([labels, labels], rng.choice(["u1", "<i8", ">i2", "<f2", ">f4"]), order=rng.choice("CF"))


@label_format
class Npy(OneFile):
    suffix = "npy"

    def path(self, split):
        return f"y_{split}.npy"

    def write(self, path, labels, names, rng):
        np.save(path, array(labels, rng))

    def read(self, path):
        stored = np.load(path)
        assert (stored[0] == stored[1]).all()
        return Split(stored[0].tolist(), (stored.dtype.str, stored.flags.f_contiguous))


@label_format
class Npz(OneFile):
    suffix = "npz"

    def write(self, path, labels, names, rng):
        rng.choice([np.savez, np.savez_compressed])(path, x=array(labels, rng), y=array(labels, rng))

    def read(self, path):
        with np.load(path) as stored:
            return Split(stored["y"][0].tolist(), (list(stored), stored["x"].tolist(), stored["y"].dtype.str))


@label_format
class Parquet(OneFile):
    """With class names in its metadata, as Hugging Face `datasets` writes them."""

    suffix = "parquet"

    def write(self, path, labels, names, rng):
        kind = rng.choice([pa.int64(), pa.uint8(), pa.list_(pa.int32())])
        column = pa.array([[label] for label in labels] if pa.types.is_list(kind) else labels, kind)
        by_index = [names.get(index, f"unused {index}") for index in range(max(names) + 1)]
        features = {"info": {"features": {"label": {"names": by_index, "_type": "ClassLabel"}}}}

        table = pa.table({"size": labels, "label": column, "text": [None, *map(str, labels[1:])]})
        table = table.replace_schema_metadata({"huggingface": json.dumps(features), "owner": "lab"})
        pq.write_table(table, path, row_group_size=4, compression=rng.choice(["snappy", "zstd", "none"]))

    def read(self, path):
        table, metadata = pq.read_table(path), pq.read_metadata(path)
        meanings = {}
        for place, pairs in {"arrow": table.schema.metadata, "footer": metadata.metadata}.items():
            names = json.loads(pairs[b"huggingface"])["info"]["features"]["label"]["names"]
            meanings[place] = dict(enumerate(names))

        layout = (metadata.num_row_groups, metadata.row_group(0).column(1).compression, table.schema.types)
        rest = (table.drop_columns("label").to_pydict(), table.schema.metadata[b"owner"], layout)
        return Split(np.ravel(table["label"].to_pylist()).tolist(), rest, meanings)
