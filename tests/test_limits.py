"""Each limit of docs/limits.md is reported, under a cap on memory that reading past it would break.

The large files are sparse, or state a size that they do not have.
"""

import gzip
import struct
import sys
import zipfile
import zlib

import nibabel
import numpy as np
import pyarrow as pa
import pytest
import tifffile
from conftest import capped, coco, rtdetr

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts mapped memory as data")

MIB = 1 << 20
# The thread that reads configs reserves 256 MiB for its stack, and hardly touches it.
USUAL_CAP = 400


def sparse(project, name, head, size):
    with project.path(name).open("wb") as file:
        file.write(head)
        file.truncate(size)
    return name


def padded(head):
    """Text for as far as a file's kind is told from."""
    return head + b" " * 1000


def config(project, text):
    return [rtdetr(project, coco([0]), settings=text)]


def large_config(project):
    (name,) = config(project, "num_classes: 3")
    sparse(project, "configs/data.yml", padded(b"a: 1\n"), 16 * MIB + 1)
    return [name]


def script(project, text):
    return [project.write("run.py", text.encode()), "--framework", "mmdet"]


def includes(project, lists):
    for number, included in enumerate(lists):
        project.write(f"configs/{number}.yml", f"__include__: {[f'{other}.yml' for other in included]}\n")
    return ["configs/0.yml", "--framework", "rtdetr"]


def aliases(project):
    lines = ["a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 9)]
    return config(project, "\n".join(lines))


def json_values(project):
    project.write("config.json", b'{"model_type": "bert", "a": [' + b"0," * 4_000_000 + b"0]}")
    return ["config.json", "--framework", "transformers"]


def labels(name):
    return [name, "--num-classes", 3]


def arrow_batch(project):
    """Its column's compressed buffer claims to expand to 2 GiB."""
    table = pa.table({"label": np.zeros(12_345, "i8")})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_table(table)
    content = sink.getvalue().to_pybytes().replace(struct.pack("<q", 8 * 12_345), struct.pack("<q", 2 << 30))
    return labels(project.write("a.arrow", content))


def gif(project):
    frame = b"," + struct.pack("<4HB", 0, 0, 30_000, 30_000, 0) + b"\2\2\x44\1\0;"
    screen = struct.pack("<2H3B", 30_000, 30_000, 0x80, 0, 0) + bytes(6)
    return labels(project.write("a.gif", b"GIF89a" + screen + frame))


def long_string(project, name, head):
    """A hole in the file would end it early, since JSON allows no zero byte in a string."""
    with project.path(name).open("wb") as file:
        file.write(head + b'"')
        file.writelines([b"x" * MIB] * 257)
        file.write(b'"}]}')
    return name


def png(project):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">2I5B", 40_000, 40_000, 8, 0, 0, 0, 0))
    rest = chunk(b"IDAT" + zlib.compress(bytes(100))) + chunk(b"IEND")
    return labels(project.write("a.png", b"\x89PNG\r\n\x1a\n" + header + rest))


def tiff(project):
    tifffile.imwrite(project.path("a.tif"), shape=(17_000, 17_000), dtype="u1")
    return labels("a.tif")


def npz(project):
    with zipfile.ZipFile(project.path("a.npz"), "w") as archive, archive.open("labels.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<i8", "fortran_order": False, "shape": (129 * MIB,)})
    return labels("a.npz")


def nifti(project):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1100, 1024, 1024))
    header.set_data_dtype("u1")
    header.set_data_offset(352)
    return labels(project.write("a.nii.gz", gzip.compress(header.binaryblock + bytes(100))))


OVER_THE_LIMIT = {
    "config": (large_config, "limit of 16 MiB"),
    "VOC": (lambda p: labels(sparse(p, "a.xml", padded(b"<annotation>"), 16 * MIB + 1)), "limit of 16 MiB"),
    "Python": (lambda p: script(p, "#" * (2 * MIB + 1)), "limit of 2 MiB"),
    "steps": (lambda p: script(p, f'a = "{"x" * 3000}"\nb = a.replace("x", a)\n'), "5000000 steps"),
    "nesting": (lambda p: config(p, "a: " + "[" * 201 + "]" * 201), "200 levels"),
    "nested label": (lambda p: labels(p.write("a.jsonl", '{"label": ' + "[" * 300 + "]" * 300 + "}")), "200 levels"),
    "include depth": (lambda p: includes(p, [[n + 1] for n in range(70)] + [[]]), "64"),
    "included files": (lambda p: includes(p, [range(1, 1100)] + [[]] * 1099), "1000"),
    "aliases": (aliases, "1000000 values"),
    "JSON values": (json_values, "4000000 values"),
    "notebook": (lambda p: [sparse(p, "a.ipynb", padded(b"{"), 256 * MIB + 1), "--framework", "mmdet"], "256 MiB"),
    "line": (lambda p: labels(sparse(p, "a.csv", b"label\n" + b"0\n" * 300, 260 * MIB)), "limit of 256 MiB"),
    "YOLO": (lambda p: labels(sparse(p, "a.txt", b"0 .5 .5 .2 .2\n" * 400, 256 * MIB + 1)), "limit of 256 MiB"),
    "mask file": (lambda p: labels(sparse(p, "a.png", b"\x89PNG", 1024 * MIB + 1)), "limit of 1024 MiB"),
    "JSON config": (
        lambda p: [sparse(p, "config.json", padded(b"{"), 256 * MIB + 1), "--framework", "transformers"],
        "limit of 256 MiB",
    ),
    "JSON record": (lambda p: labels(long_string(p, "a.json", b'{"images": [], "annotations": [{"a": ')), "256 MiB"),
    "PNG": (png, "limit of 1024 MiB"),
    "TIFF": (tiff, "limit of 1024 MiB"),
    "npz": (npz, "limit of 1024 MiB"),
    "NIfTI": (nifti, "limit of 1024 MiB"),
    "GIF": (gif, "limit of 1024 MiB"),
    "Arrow batch": (arrow_batch, "limit of 1024 MiB"),
    "UTF-16": (lambda p: labels(sparse(p, "a.csv", "label\n".encode("utf-16"), 1024 * MIB + 2)), "limit of 1024 MiB"),
}
CAPS = {"JSON values": 1200, "aliases": 600, "JSON record": 900}


@pytest.mark.parametrize("limit", OVER_THE_LIMIT)
def test_input_past_a_limit_is_reported(project, limit):
    write, words = OVER_THE_LIMIT[limit]
    result = project.check(*write(project), "--jobs", 1, **capped(CAPS.get(limit, USUAL_CAP)))
    assert result.verdict == "unknown"
    assert any(words in finding["message"] for finding in result.findings), result.text


@pytest.mark.parametrize("name, start, end", [("a.jsonl", b'{"label": [', b"7]}"), ("a.csv", b'label\n"[', b'7]"')])
def test_a_long_list_takes_little_more_memory_than_its_text(project, name, start, end):
    project.write(name, start + b"1," * 1_500_000 + end)
    result = project.check(name, "--num-classes", 3, "--jobs", 1, **capped(80))
    assert result.outcome == ("crash", [7])
    assert result.json["splits"][0]["labels"] == 1_500_001


def test_an_array_is_streamed(project):
    rows = np.lib.format.open_memmap(project.path("a.npy"), "w+", "i8", (12 * MIB,))
    rows[-1] = 7
    rows.flush()
    assert project.check("a.npy", "--num-classes", 3, "--jobs", 1, **capped(64)).outcome == ("crash", [7])


def test_a_gzipped_table_is_streamed(project):
    row = b"x" * 50_000 + b",0\n"
    project.write("a.csv.gz", gzip.compress(b"text,label\n" + row * 600 + b"x,1\n", 1))
    result = project.check("a.csv.gz", "--num-classes", 3, "--jobs", 1, **capped(28))
    assert (result.verdict, result.json["splits"][0]["labels"]) == ("clean", 601)
