"""Files past the limits are refused within 2 GiB, and damaged ones never crash a reader."""

import itertools
import struct
import subprocess
import sys
import zipfile
import zlib

import label_samples as samples
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.io.images import image_size, read_image
from covcascade.io.labels import read_labels
from covcascade.io.results import ImageResult, write_results

READ_UNDER_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from covcascade.errors import InputError
from covcascade.io.images import read_image
from covcascade.io.labels import read_labels
for path in sys.argv[1:]:
    try:
        (read_image if path.endswith((".png", ".tif", ".pgm")) else read_labels)(path)
    except InputError as error:
        print(error)
"""


def png_header(path, side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">II", zlib.crc32(header), 9) + b"IDAT"
    )
    return path


def test_the_pixel_limit_is_above_real_use(tmp_path):
    assert image_size(png_header(tmp_path / "a.png", 16384)) == (16384, 16384)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_files_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    causes = {png_header(tmp_path / "huge.png", 100_000): "over the limit"}
    causes[samples.write(tmp_path / "huge.pgm", "P5 90000 90000 255 ")] = "over the limit"
    tifffile.imwrite(tmp_path / "huge.tif", shape=(30_000, 30_000), dtype="u1")
    causes[tmp_path / "huge.tif"] = "over the limit"
    for suffix in (".json", ".xml", ".yaml", ".csv", ".txt", ".dat"):
        with (tmp_path / f"big{suffix}").open("wb") as file:
            file.truncate(1 << 30)
        causes[tmp_path / f"big{suffix}"] = "over the limit"
    for suffix, start, level in ((".json", '{"info":', "["), (".xml", "", "<a>"), (".yaml", "a: ", "[")):
        causes[samples.write(tmp_path / f"deep{suffix}", start + level * 100_000)] = "nested too deeply"
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    causes[
        samples.write(tmp_path / "laughs.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><a>&e10;</a>')
    ] = "limit"
    causes[samples.write(tmp_path / "wide.csv", "," * 5_000_000)] = "over the limit"
    causes[samples.write(tmp_path / "long.xml", "<a>" + "<b/>" * 2_000_001)] = "over the limit"
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("a.roi", b"")
        archive.infolist()[0].file_size = 1 << 30
    causes[tmp_path / "bomb.zip"] = "over the limit"
    run = subprocess.run(
        [sys.executable, "-c", READ_UNDER_CAP, *causes], capture_output=True, text=True, check=True
    )
    assert run.stderr == ""
    for line, (path, cause) in zip(run.stdout.splitlines(), causes.items(), strict=True):
        assert line.startswith(str(path)) and cause in line


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    samples.save_images(folder / "images")
    return folder


def damaged(data, content):
    start = data.draw(st.integers(0, len(content)))
    insert = data.draw(
        st.binary(max_size=3) | st.sampled_from([b"-", b",", b"e999", b"null", b'"', b"\n", b"0"])
    )
    return content[:start] + insert + content[start + data.draw(st.sampled_from([0, 1, 4, 10**6])) :]


@pytest.mark.parametrize("writer", samples.WRITERS)
def test_damaged_labels_give_sound_boxes_or_one_line(tmp_path, writer):
    samples.save_images(tmp_path / "images")
    before = set(tmp_path.rglob("*"))
    path = writer(tmp_path)
    files = {file: file.read_bytes() for file in sorted(set(tmp_path.rglob("*")) - before) if file.is_file()}

    @given(st.sampled_from(list(files)), st.data())
    def check(file, data):
        file.write_bytes(damaged(data, files[file]))
        try:
            for scene in read_labels(path).scenes:
                points = scene.objects.points
                is_boxed = True if points is None else np.isnan(points)
                assert np.isfinite(scene.boxes).all()
                assert ((scene.boxes[:, 2:] > scene.boxes[:, :2]) == is_boxed).all()
        except InputError as error:
            assert "\n" not in str(error) and str(tmp_path) in str(error)
        finally:
            file.write_bytes(files[file])

    check()


@given(st.sampled_from([".png", ".jpg", ".bmp", ".ppm", ".tif", ".webp"]), st.data())
def test_a_damaged_image_gives_a_picture_or_one_line(folder, suffix, data):
    path = folder / f"damaged{suffix}"
    Image.new("RGB", (5, 4), "red").save(path)
    path.write_bytes(damaged(data, path.read_bytes()))
    try:
        assert read_image(path).shape[2:] in ((), (3,))
    except InputError as error:
        assert "\n" not in str(error) and path.name in str(error)


@given(
    arrays.arrays(
        st.sampled_from(["u1", "i2", "u2", "u4", "f4", "f8"]),
        st.tuples(st.integers(1, 6), st.integers(1, 6), st.sampled_from([1, 3])),
    )
)
def test_any_array_comes_back_from_tiff(folder, pixels):
    pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    tifffile.imwrite(folder / "any.tif", pixels, photometric="rgb" if pixels.ndim == 3 else "minisblack")
    np.testing.assert_array_equal(read_image(folder / "any.tif"), pixels, strict=True)


_output_numbers = itertools.count()
_positions = st.integers(0, 25_000).map(lambda value: value / 1000)


@given(
    st.sampled_from([(".csv", None), (".json", None), ("", "yolo"), ("", "labelme"), ("", "imagej")]),
    st.lists(st.tuples(_positions, _positions, _positions, _positions), min_size=1, max_size=4),
    st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8).filter(
        lambda name: name != "0"
    ),
)
def test_any_detections_come_back(folder, output, rows, name):
    boxes = np.array([(x, y, x + width + 2, y + height + 2) for x, y, width, height in rows])
    found = Detections(boxes, np.ones(len(boxes)), np.zeros(len(boxes), int), (name,))
    path = folder / f"out{next(_output_numbers)}{output[0]}"
    write_results(path, [ImageResult("b", folder / "images" / "b.png", 1, None, 60, 80, found)], output[1])
    labelled = read_labels(path)
    assert labelled.class_names == (name,)
    np.testing.assert_allclose(labelled.scenes[0].boxes, boxes, atol=1e-3)
