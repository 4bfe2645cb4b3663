"""Formats beyond the plain ones are read with their frames, channels and calibration, or are named."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from microscope_samples import write_czi, write_lif, write_nd2
from PIL import Image, ImageOps

from covcascade.errors import InputError
from covcascade.io.files import list_images
from covcascade.io.images import (
    calibration,
    frame_calibrations,
    image_size,
    imagej_view,
    read_frames,
    read_image,
)

TZCYX = np.random.default_rng(0).integers(0, 4096, (2, 3, 4, 13, 17), np.uint16)
FRAMES = np.moveaxis(TZCYX, 2, -1).reshape(6, 13, 17, 4)
DEEP = np.ascontiguousarray(FRAMES[0, ..., :3])
RGB = (DEEP >> 4).astype(np.uint8)
PHOTO = np.kron(RGB[:2, :3], np.ones((32, 32, 1), np.uint8))


def assert_frames(path, expected):
    for frame, plain in zip(read_frames(path), expected, strict=True):
        np.testing.assert_array_equal(frame, plain, strict=True)


@pytest.mark.parametrize("options", [{}, {"compression_options": "zstd1:ExplicitLevel=1"}])
def test_czi_scenes_stacks_and_mosaics(tmp_path, options):
    path = write_czi(tmp_path / "ø.czi", [TZCYX, TZCYX[:1, :2, :, :9]], (0.25, 0.5), **options)
    assert_frames(path, [*FRAMES, *FRAMES[:2, :9]])
    assert (image_size(path), imagej_view(path).frame_at(z=1, t=1)) == ((17, 13), 4)
    assert (calibration(path).width, calibration(path).height) == pytest.approx((0.25, 0.5))


@pytest.mark.parametrize("pixels", [RGB, DEEP, DEEP[..., 0], DEEP[..., 0].astype("f4")])
def test_czi_of_one_picture(tmp_path, pixels):
    path = write_czi(tmp_path / "a.czi", [pixels[None, None, None]])
    assert_frames(path, [pixels])
    assert calibration(path) is None


@pytest.mark.parametrize(("segment", "place"), [(b"SUBBLOCK", 43), (b"SUBBLOCK", 79), (b"DIRECTORY", 188)])
def test_a_czi_whose_lengths_would_crash_its_library_is_named(tmp_path, segment, place):
    content = bytearray(write_czi(tmp_path / "a.czi", [TZCYX]).read_bytes())
    content[content.index(b"ZISRAW" + segment) + place] = 0xE0
    (tmp_path / "a.czi").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.czi: .* damaged"):
        read_image(tmp_path / "a.czi")


@pytest.mark.parametrize("compressed", [False, True])
def test_an_interrupted_nd2_stack_has_the_frames_that_were_recorded(tmp_path, compressed):
    path = write_nd2(tmp_path / "a.nd2", FRAMES, 0.65, compressed=compressed, planned=9)
    frames = list(read_frames(path))
    np.testing.assert_array_equal(frames, FRAMES, strict=True)
    assert calibration(path).micrometres == pytest.approx(0.65)


@pytest.mark.parametrize(("pixels", "rgb"), [(RGB, True), (DEEP, False), (DEEP[..., 0], False)])
def test_nd2_of_one_picture(tmp_path, pixels, rgb):
    path = write_nd2(tmp_path / "a.nd2", np.atleast_3d(pixels)[None], rgb=rgb)
    assert_frames(path, [pixels])
    assert calibration(path) is None


@pytest.mark.parametrize("axes", ["TZCYX", "CTZYX", "ZTCYX", "TZYCX"])
def test_lif_in_any_stored_order(tmp_path, axes):
    path = write_lif(tmp_path / "a.lif", [(axes, np.einsum(f"TZCYX->{axes}", TZCYX), 0.5, 17)])
    assert_frames(path, FRAMES)
    assert calibration(path).micrometres == pytest.approx(0.5)


def test_each_lif_series_has_its_own_size_colours_and_calibration(tmp_path):
    series = [("YX", DEEP[..., 0], 2, 17), ("YXS", RGB[..., ::-1], 0.5, 17), ("YXS", RGB[..., ::-1], 0, 15)]
    path = write_lif(tmp_path / "a.lif", series)
    assert_frames(path, [DEEP[..., 0], RGB, RGB[:, :15]])
    assert [each and round(each.width, 9) for each in frame_calibrations(path)] == [2, 0.5, None]
    assert calibration(path) is None
    assert calibration(path, 1).micrometres == pytest.approx(0.5)
    assert read_image(path, 2, labelled_size=(15, 13)).shape == (13, 15, 3)
    write_lif(path, series[:1] * 2)
    assert calibration(path, 1).micrometres == pytest.approx(2)


def test_a_lif_whose_rows_overlap_is_named(tmp_path):
    path = write_lif(tmp_path / "a.lif", [("YX", DEEP[..., 0], 2, 17)])
    stated, damaged = (f'BytesInc="{step}"'.encode("utf-16-le") for step in ("34", "02"))
    path.write_bytes(path.read_bytes().replace(stated, damaged))
    with pytest.raises(InputError, match=r"a\.lif: .*do not fit"):
        read_image(path)


@pytest.mark.filterwarnings("error")
def test_a_lif_of_infinite_length_has_no_calibration(tmp_path):
    assert calibration(write_lif(tmp_path / "a.lif", [("YX", DEEP[..., 0], np.inf, 17)])) is None


def write_heic(path, pixels=PHOTO, **options):
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(path, quality=-1, chroma=444, **options)
    return path


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_a_phones_photo_is_upright(tmp_path, suffix, orientation):
    image, path = Image.fromarray(PHOTO), tmp_path / f"a{suffix}"
    image.getexif()[0x0112] = orientation
    if suffix == ".heic":
        write_heic(path, exif=image.getexif().tobytes())
    else:
        image.save(path, exif=image.getexif().tobytes(), quality=100, subsampling="4:4:4")
    upright = ImageOps.exif_transpose(image)
    np.testing.assert_allclose(read_image(path), np.array(upright), atol=3)
    assert image_size(path) == upright.size


def test_a_ten_bit_heic_keeps_its_depth(tmp_path):
    ramp = np.arange(1024, dtype=np.uint16).reshape(32, 32)
    pillow_heif.encode("I;16", (32, 32), (ramp << 6).tobytes(), tmp_path / "a.heic", quality=-1)
    assert_frames(tmp_path / "a.heic", [ramp])


@pytest.mark.parametrize("pixels", [RGB, DEEP, DEEP[..., 0]])
@pytest.mark.parametrize("kind", ["jp2", "j2k"])
def test_jpeg_2000_keeps_its_depth(tmp_path, kind, pixels):
    (tmp_path / f"a.{kind}").write_bytes(imagecodecs.jpeg2k_encode(pixels.copy(), 0, codecformat=kind))
    assert_frames(tmp_path / f"a.{kind}", [pixels])


@pytest.mark.parametrize("frames", [[RGB, RGB[::-1]], [RGB[..., 0]], [RGB[..., 0], RGB[..., 1]]])
def test_a_gif_is_a_stack(tmp_path, frames):
    first, *others = map(Image.fromarray, frames)
    first.save(tmp_path / "a.gif", save_all=True, append_images=others)
    assert_frames(tmp_path / "a.gif", frames)


WRITERS = {
    "a.heic": ("pillow_heif", write_heic),
    "a.czi": ("pylibCZIrw.czi", lambda path: write_czi(path, [TZCYX])),
    "a.nd2": ("nd2", lambda path: write_nd2(path, FRAMES)),
    "a.lif": ("liffile", lambda path: write_lif(path, [("TZCYX", TZCYX, 1, 17)])),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0.05, 0.6, 0.95])
def test_a_cut_off_file_is_named_in_one_line(tmp_path, name, kept):
    path = WRITERS[name][1](tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"\A[^\n]*{name}[^\n]*\Z"):
        list(read_frames(path))


@pytest.mark.parametrize("name", WRITERS)
def test_without_its_extra_a_file_is_named_with_what_to_install(tmp_path, monkeypatch, name):
    module, write = WRITERS[name]
    path = write(tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"{name}: .*pip install .*\[{name[2:]}\]"):
        read_image(path)


def test_an_unread_format_is_named_unless_it_was_converted(tmp_path):
    tifffile.imwrite(tmp_path / "a.NEF", RGB)  # As in a real one, the first page is a thumbnail.
    for name in ("b.dm4", "c.cr3", "c.jpg"):
        (tmp_path / name).write_bytes(bytes(64))
    raw, micrograph, converted = list_images(tmp_path)
    assert converted.name == "c.jpg"
    for path, kind in ((raw, "NEF"), (micrograph, "DM4")):
        with pytest.raises(InputError, match=f"{path.name}: {kind} files are not read"):
            read_image(path)


READ_WITH_LITTLE_MEMORY = """
import logging, resource, sys
import imagecodecs, PIL.Image, covcascade.io.decoders.tiff
PIL.Image.init(), imagecodecs.jpeg2k_decode
from covcascade.io.files import OutOfMemory
from covcascade.io.images import read_image
assert not logging.getLogger("tifffile").handlers
in_use = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (in_use + (8 << 20),) * 2)
for path in sys.argv[1:]:
    try:
        read_image(path)
    except OutOfMemory as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_lack_of_memory_is_not_blamed_on_the_file(tmp_path):
    paths = [tmp_path / f"a.{suffix}" for suffix in ("png", "jpg", "tif", "jp2")]
    for path in paths:
        Image.new("L", (3200, 3200)).save(path, progressive=True)
    command = [sys.executable, "-c", READ_WITH_LITTLE_MEMORY, *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines == [f"{path}: there is not enough memory to read it" for path in paths]
