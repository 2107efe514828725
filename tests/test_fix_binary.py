"""The less usual forms of arrays, volumes, TIFF and Parquet files keep all but their labels."""

import nibabel
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image

LABELS = np.random.default_rng(0).integers(1, 4, (3, 70, 1000))


def repair(project, name, *flags):
    process = project.run("fix", name, "--num-classes", 3, "--apply", *flags)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize(
    "dtype, options",
    [
        ("u1", {"imagej": True}),
        (">u2", {"byteorder": ">"}),
        (">i4", {"byteorder": ">", "compression": "zlib", "predictor": True}),
        ("u1", {"tile": (32, 32)}),
        ("u2", {"tile": (32, 32), "compression": "zlib", "bigtiff": True}),
        ("f8", {"compression": "zlib", "rowsperstrip": 7}),
    ],
)
def test_a_tiff_stack_keeps_its_type_and_its_tags(project, dtype, options):
    path = project.path("masks/a.tif")
    pixel_scale = (33550, "d", 3, (0.5, 0.5, 0.0), False)
    tifffile.imwrite(path, LABELS.astype(dtype), photometric="minisblack", extratags=[pixel_scale], **options)

    def kept():
        with tifffile.TiffFile(path) as file:
            return [(page.dtype, page.description, page.tags[33550].value, page.compression) for page in file.pages]

    before = kept()
    repair(project, "masks")
    assert (tifffile.imread(path) == LABELS - 1).all() and kept() == before


def test_a_colour_tiff_becomes_indices(project):
    project.image("masks/a.tif", [[[0, 0, 0], [0, 0, 255], [0, 255, 255]]], compression="tiff_lzw")
    repair(project, "masks", "--map", "#0000ff=1", "--map", "#00ffff=2")

    assert np.array(Image.open(project.path("masks/a.tif"))).tolist() == [[0, 1, 2]]


def test_a_scaled_volume_is_renumbered_in_its_real_values(project):
    path = project.path("masks/a.nii")
    volume = nibabel.Nifti1Image(np.array([[[0, 2, 4]]], ">i2"), np.eye(4), nibabel.Nifti1Header(endianness=">"))
    volume.header.set_data_dtype(">i2")
    volume.header.set_slope_inter(0.5, 1)
    nibabel.save(volume, path)
    assert nibabel.load(path).get_fdata().tolist() == [[[1, 2, 3]]]

    repair(project, "masks")
    assert nibabel.load(path).get_fdata().tolist() == [[[0, 1, 2]]]


@pytest.mark.parametrize(
    "old, new",
    [
        (pa.array([[1, -100], [], [3, 2]]), [[0, -100], [], [2, 1]]),
        (pa.array([1.0, 2.0, 3.0], pa.float32()), [0, 1, 2]),
        (pa.array(["1", "2", "3"]), ["0", "1", "2"]),
    ],
)
def test_a_parquet_column_keeps_its_type(project, old, new):
    path = project.path("a.parquet")
    nested = pa.array([{"a": 1, "b": [2]}, None, {"a": 3, "b": []}])
    table = pa.table({"extra": nested, "label": old})
    pq.write_table(table, path, write_page_index=True, data_page_version="2.0")

    repair(project, "a.parquet")
    assert pq.read_table(path).equals(table.set_column(1, "label", pa.array(new, old.type)))
    assert pq.read_metadata(path).row_group(0).column(0).statistics.max == 3


@pytest.mark.parametrize("name, dtype", [("a.npy", "u1"), ("a.npy", "?"), ("a.parquet", "i1")])
def test_a_value_that_the_type_cannot_hold_is_refused(project, name, dtype):
    labels = np.array([0, 1], dtype)
    if name.endswith("npy"):
        np.save(project.path(name), labels)
    else:
        pq.write_table(pa.table({"label": labels}), project.path(name))

    before = project.snapshot()
    refused = project.run("fix", name, "--num-classes", 999, "--map", f"1={2 if dtype == '?' else 300}", "--apply")
    assert (refused.returncode, "cannot hold" in refused.stderr, project.snapshot()) == (2, True, before)
