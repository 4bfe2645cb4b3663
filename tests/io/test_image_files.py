"""Each way of storing a picture gives the plain picture."""

from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from covcascade.errors import InputError
from covcascade.io.images import image_size, read_frames, read_image

DEEP = np.random.default_rng(0).integers(0, 4096, (13, 17, 3), np.uint16)
RGB = (DEEP >> 4).astype(np.uint8)
GREY = RGB[..., 0]
FIVE = np.dstack([DEEP, DEEP[..., :2] // 2])


def assert_reads(path, expected):
    np.testing.assert_array_equal(read_image(path), expected, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".ppm", ".tif", ".webp"])
def test_eight_bits(tmp_path, suffix):
    Image.fromarray(RGB).save(tmp_path / f"ø {suffix}", lossless=True)
    assert_reads((tmp_path / f"ø {suffix}").rename(tmp_path / "misnamed.jpg"), RGB)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bit_png_keeps_its_depth(tmp_path, channels):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([DEEP, DEEP])[..., :channels].copy()))
    assert_reads(tmp_path / "a.png", DEEP[..., 0] if channels < 3 else DEEP)


@pytest.mark.parametrize("highest", [4095, 65535])
@pytest.mark.parametrize("kind", [2, 3, 5, 6])
def test_deep_netpbm_keeps_its_values(tmp_path, kind, highest):
    pixels = DEEP if kind % 3 == 0 else DEEP[..., 0]
    body = pixels.astype(">u2").tobytes() if kind > 3 else " ".join(map(str, pixels.ravel())).encode()
    (tmp_path / "a.pnm").write_bytes(b"P%d\n# a comment\n17 13\n%d\n" % (kind, highest) + body)
    assert_reads(tmp_path / "a.pnm", pixels)


@pytest.mark.parametrize("dtype", ["u2", "i2", "u4", "i4", "f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "lzw", "tile": (16, 16)}])
def test_tiff_keeps_its_type(tmp_path, dtype, options):
    tifffile.imwrite(tmp_path / "a.tif", DEEP[..., 0].astype(dtype), **options)
    assert_reads(tmp_path / "a.tif", DEEP[..., 0].astype(dtype))


@pytest.mark.parametrize(
    ("stored", "options", "plain"),
    [
        (DEEP.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, DEEP),
        (np.dstack([DEEP, np.full_like(DEEP[..., 0], 65535)]), {"photometric": "rgb"}, DEEP),
        (FIVE[..., :4], {"photometric": "rgb"}, FIVE[..., :4]),
        (FIVE[..., :4], {"photometric": "rgb", "metadata": None}, DEEP),
        (FIVE, {"photometric": "minisblack", "planarconfig": "contig"}, FIVE),
        (FIVE.transpose(2, 0, 1), {"imagej": True, "metadata": {"axes": "CYX"}}, FIVE),
        (DEEP[..., :2], {"photometric": "minisblack", "extrasamples": ["unassalpha"]}, DEEP[..., 0]),
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        (DEEP[..., 0], {"bitspersample": 12}, DEEP[..., 0]),
        (GREY, {"colormap": np.tile(np.arange(256, dtype="u2")[::-1], (3, 1))}, 255 - GREY.astype("u2")),
        (GREY, {"imagej": True, "colormap": np.zeros((3, 256), "u2")}, GREY),
        (DEEP.transpose(2, 0, 1), {"imagej": True, "metadata": {"axes": "CYX"}}, DEEP),
        (
            DEEP.transpose(2, 0, 1),
            {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}},
            DEEP,
        ),
        (
            DEEP.transpose(2, 0, 1)[:2],
            {"imagej": True, "metadata": {"axes": "CYX"}},
            DEEP[..., :2],
        ),
        (GREY[:1, :1], {}, GREY[:1, :1]),
        (GREY[..., None], {}, GREY),
        (GREY[:, :3], {}, GREY[:, :3]),
    ],
)
def test_tiff_layouts(tmp_path, stored, options, plain):
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    assert len(list(read_frames(tmp_path / "a.tif"))) == 1
    assert_reads(tmp_path / "a.tif", plain)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("P", ".png"), ("P", ".bmp"), ("RGBA", ".png"), ("CMYK", ".jpg"), ("CMYK", ".tif"), ("YCbCr", ".tif")],
)
def test_colour_modes(tmp_path, mode, suffix):
    plain = np.full((16, 16, 3), (204, 102, 51), np.uint8)
    Image.fromarray(plain).convert(mode).save(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(read_image(tmp_path / f"a{suffix}"), plain, atol=3)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_agrees_with_pillow(tmp_path, suffix, orientation):
    image = Image.fromarray(RGB)
    image.getexif()[0x0112] = orientation
    image.save(tmp_path / f"a{suffix}", exif=image.getexif(), lossless=True)
    upright = ImageOps.exif_transpose(image)
    assert_reads(tmp_path / f"a{suffix}", np.array(upright))
    assert image_size(tmp_path / f"a{suffix}") == upright.size


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}},
        {"metadata": None},
    ],
)
def test_stacks_whole_and_cut_off(tmp_path, options):
    stack = np.stack([DEEP[..., 0] + n for n in range(5)])
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, stack, **options)
    np.testing.assert_array_equal(list(read_frames(path)), stack)
    path.write_bytes(path.read_bytes()[: stack.nbytes // 2])
    with pytest.raises(InputError, match=r"a\.tif"):
        list(read_frames(path))


def test_a_thumbnail_is_no_frame_but_a_page_of_another_size_is(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(GREY, metadata=None)
        writer.write(GREY[::4, ::3], subfiletype=1, metadata=None)
        writer.write(np.tile(DEEP, (2, 1, 1)), metadata=None)
    assert [frame.shape for frame in read_frames(tmp_path / "a.tif")] == [(13, 17), (26, 17, 3)]


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".ppm", ".tif", ".webp"])
@pytest.mark.parametrize("kept", [None, 0, 0.01, 0.7])
def test_a_missing_empty_or_cut_off_image_is_named_in_one_line(tmp_path, suffix, kept):
    path = tmp_path / f"broken{suffix}"
    if kept is not None:
        Image.fromarray(np.tile(RGB, (4, 4, 1))).save(path)
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"\A[^\n]*broken[^\n]*\Z"):
        read_image(path)


def test_damaged_exif_does_not_cost_the_picture(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=b"Exif\0\0not a directory")
    assert_reads(tmp_path / "a.png", RGB)


def test_threads_read_the_same_pixels(tmp_path):
    paths = [tmp_path / "a.tif", tmp_path / "a.png"]
    for path in paths:
        Image.fromarray(RGB).save(path)
    with ThreadPoolExecutor(4) as pool:
        assert all((image == RGB).all() for image in pool.map(read_image, paths * 20))


@pytest.mark.parametrize("height", [64, 1_000_000])
@pytest.mark.parametrize(
    "layout", [{"rowsperstrip": 1}, {"rowsperstrip": 4, "compression": "zlib"}, {"tile": (16, 16)}]
)
def test_strips_that_a_tiff_lacks_are_not_made_up(tmp_path, layout, height):
    tifffile.imwrite(tmp_path / "a.tif", GREY, metadata=None, **layout)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        tiff.pages.first.tags["ImageLength"].overwrite(height, dtype="I")
    with pytest.raises(InputError, match=r"a\.tif: .*fewer strips"):
        read_image(tmp_path / "a.tif")


def test_tiles_that_a_sparse_tiff_leaves_empty_are_black(tmp_path):
    tiles = iter([np.ones((16, 16), "u1"), None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(16, 32), dtype="u1", tile=(16, 16), compression="zlib")
    assert_reads(tmp_path / "a.tif", np.tile(np.repeat(np.uint8([1, 0]), 16), (16, 1)))
