"""A TIFF's calibration, its place on a map, its data bar, and its part in a set of files."""

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from covcascade.io.images import (
    calibration,
    frame_calibrations,
    image_size,
    imagej_view,
    is_stored_upright,
    map_transform,
    read_frames,
    read_image,
)
from covcascade.io.pictures import turned_upright, upright_points

NOISE = np.random.default_rng(0).integers(20, 200, (80, 100), np.uint8)


def imagej(unit, *resolution, **metadata):
    return {"imagej": True, "resolution": (resolution * 2)[:2], "metadata": {"unit": unit, **metadata}}


def dots(count, unit):
    return {"resolution": (count, count), "resolutionunit": unit}


def fei(**sections):
    text = "".join(f"[{name}]\r\n" + lines.replace(" ", "\r\n") + "\r\n" for name, lines in sections.items())
    return {"extratags": [(34682, "s", 0, text)]}


def tescan(lines):
    block = b"\xff\x4f\0\0" + lines.replace(" ", "\r\n").encode()
    return {"extratags": [(50431, 7, len(block), block)]}


def zeiss(size=b"2.5 nm"):
    text = (
        b"0\r\nAP_PIXEL_SIZE\r\nPixel Size = 5.0 nm\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = %s\r\n"
        % size
    )
    return {"extratags": [(34118, "s", 0, text)]}


def geo(code, step, north, raster_type=1, more=()):
    keys = [(1024, 2 if code == 4326 else 1), (1025, raster_type), (2048 if code == 4326 else 3072, code)]
    directory = [1, 1, 0, 3, *(number for key, value in keys for number in (key, 0, 1, value))]
    place = [(33550, "d", 3, (step, step, 0)), (33922, "d", 6, (50, 40, 0, 10, north, 0))]
    return {"extratags": [*place, (34735, "H", 16, directory), *more]}


@pytest.fixture
def saved(tmp_path):
    def save(options, pixels=NOISE):
        tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
        return tmp_path / "a.tif"

    return save


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (imagej("micron", 4), (0.25, 0.25, "µm")),
        (imagej("\\u00B5m", 2, 1), (0.5, 1, "µm")),
        (imagej("\\u00C5", 2), (0.5, 0.5, "Å")),
        (imagej("\\u212B", 2), (0.5, 0.5, "Å")),
        (imagej("Nanometres", 0.5), (2, 2, "nm")),
        (imagej("um", 2, 0.01, yunit="nm"), (0.5, 0.1, "µm")),
        (imagej("cm", 100), (0.01, 0.01, "cm")),
        (imagej("furlong", 1), (1, 1, "furlong")),
        (imagej("um", 2, 1) | {"extratags": [(274, "H", 1, 6)]}, (1, 0.5, "µm")),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.65}}, (0.65, 0.65, "µm")),
        (
            {"ome": True, "metadata": {"PhysicalSizeX": 2, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 1}},
            (2, 1000, "nm"),
        ),
        (dots(20_000, "centimeter"), (0.5, 0.5, "µm")),
        (dots(125, "centimeter"), (80, 80, "µm")),
        (dots(50_800, "inch"), (0.5, 0.5, "µm")),
        (fei(Scan="PixelWidth=3.5e-009 PixelHeight=4e-009") | dots(68, "inch"), (3.5, 4, "nm")),
        (zeiss(), (2.5, 2.5, "nm")),
        (zeiss(b"1.2 \xb5m"), (1.2, 1.2, "µm")),
        (tescan("PixelSizeX=25.0e-9 PixelSizeY=25.0e-9"), (25, 25, "nm")),
        (geo(32633, 0.5, 4e6), (0.5, 0.5, "m")),
        # At 60° north, a degree is 55,800 m of longitude and 111,412 m of latitude.
        (geo(4326, 1e-5, 60), (0.558, 1.11412, "m")),
        (geo(3857, 1, 8_399_738), (0.50126, 0.50041, "m")),
    ],
)
def test_calibration(saved, options, expected):
    found = calibration(saved(options))
    assert (found.width, found.height) == pytest.approx(expected[:2], rel=1e-4)
    assert found.unit == expected[2]


@pytest.mark.parametrize(
    "options",
    [
        *(dots(count, "inch") for count in (1, 72, 75, 96.012, 146, 254, 300, 2400, 9600)),
        *(dots(count, "centimeter") for count in (1, 28, 28.35, 29, 37, 38, 59, 100, 118, 118.11, 236, 472)),
        *(imagej(unit, count) for unit, count in (("inch", 300), ("cm", 28.346), ("cm", 118), ("pixel", 2))),
        fei(Scan="PixelWidth=unknown", Image="ResolutionY=?"),
        {"imagej": True},
        {},
    ],
)
def test_what_is_no_calibration(saved, options):
    assert calibration(saved(options)) is None


@pytest.mark.parametrize("name", ["clip.mp4", "embedded.json"])
def test_videos_and_label_files_have_no_calibration_or_map(name):
    assert (calibration(name), map_transform(name)) == (None, None)


def test_each_ome_series_has_its_own_calibration(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for size in (0.5, 2):
            writer.write(NOISE, metadata={"PhysicalSizeX": size})
    assert [each.micrometres for each in frame_calibrations(tmp_path / "a.ome.tif")] == [0.5, 2]
    assert calibration(tmp_path / "a.ome.tif") is None


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (dots(300, "inch"), (1 / 300, "inch")),
        (dots(118, "centimeter"), (1 / 118, "cm")),
        (dots(20_000, "centimeter"), (0.5, "µm")),
        (dots(72, "inch"), None),
    ],
)
def test_imagej_measures_even_by_a_printers_resolution(saved, options, expected):
    found = imagej_view(saved(options)).calibration
    assert (found and (found.width, found.unit)) == pytest.approx(expected)


@pytest.mark.parametrize("axes", ["TZCYX", "ZTCYX", "CZTYX"])
def test_a_slice_and_time_point_give_their_frame_in_any_stored_order(saved, axes):
    stack = np.arange(2 * 3 * 2 * 5 * 6, dtype=np.uint16).reshape(2, 3, 2, 5, 6)
    path = saved({"ome": True, "metadata": {"axes": axes}}, np.einsum(f"TZCYX->{axes}", stack))
    frame = imagej_view(path).frame_at(z=1, t=1)
    np.testing.assert_array_equal(read_image(path, frame), np.moveaxis(stack[1, 1], 0, -1))


@given(st.integers(1, 8), st.integers(0, 99), st.integers(0, 79))
def test_points_turn_with_their_pixels(orientation, x, y):
    numbers = np.arange(8000).reshape(80, 100)
    column, row = upright_points([x + 0.5, y + 0.5], orientation, (100, 80)).astype(int)
    assert turned_upright(numbers, orientation)[row, column] == numbers[y, x]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("raster_type", "tied"), [(1, (50, 40)), (2, (50.5, 40.5))])
def test_a_geotiffs_tie_point_stays_on_its_place(saved, orientation, raster_type, tied):
    path = saved(geo(32633, 2, 4e6, raster_type, [(274, "H", 1, orientation)]))
    transform, view = map_transform(path), imagej_view(path)
    stored = np.add(tied, [(0, 0), (3, 1)])
    upright = view.to_upright(stored)
    np.testing.assert_allclose(transform.apply(upright), [(10, 4e6), (16, 4e6 - 2)], rtol=0, atol=1e-6)
    np.testing.assert_allclose(transform.to_pixels(transform.apply(upright)), upright)
    assert transform.crs == 32633


def test_a_turned_map_has_a_full_matrix_and_other_files_have_none(saved):
    matrix = (0.6, 0.8, 0, 100, 0.8, -0.6, 0, 200, 0, 0, 0, 0, 0, 0, 0, 1)
    transform = map_transform(saved({"extratags": [(34264, "d", 16, matrix)]}))
    np.testing.assert_allclose(transform.apply([[10, 5]]), [[110, 205]])
    assert (transform.crs, map_transform(saved({}))) == (None, None)


@pytest.mark.parametrize(
    "options",
    [
        fei(Image="ResolutionX=100 ResolutionY=70", PrivateFei="DatabarHeight=10"),
        fei(PrivateFei="DatabarHeight=10"),
        tescan("ImageStripSize=10"),
        zeiss(),
    ],
)
def test_a_data_bar_is_no_part_of_the_picture(saved, options):
    pixels = NOISE.copy()
    pixels[70:78, 1:-1] = 255
    pixels[73:76, 10:90:3] = 0
    path = saved(options, pixels)
    for labelled_size in (None, (100, 80), (100, 70)):
        np.testing.assert_array_equal(read_image(path, 0, labelled_size), NOISE[:70])
    assert (image_size(path), is_stored_upright(path)) == ((100, 80), False)


@pytest.mark.parametrize("options", [fei(Image="ResolutionY=80", PrivateFei="DatabarHeight=10"), zeiss()])
def test_a_micrograph_without_a_bar_stays_whole(saved, options):
    pixels = NOISE.copy()
    pixels[70:] = 0
    np.testing.assert_array_equal(read_image(saved(options, pixels)), pixels)


def save_ome_set(folder, images, shape, identified=True):
    """Each image is a list of (file, channel, time), with a page for each. Gives each file's pages."""
    pages, described = {}, ""
    for number, planes in enumerate(images):
        described += f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="100" '
        described += (
            f'SizeY="80" SizeZ="1" SizeC="{shape[0]}" SizeT="{shape[1]}" PhysicalSizeX="{number + 1}">'
        )
        for name, channel, time in planes:
            own = pages.setdefault(name, [])
            described += f'<TiffData FirstC="{channel}" FirstT="{time}" IFD="{len(own)}" PlaneCount="1">'
            described += f'<UUID FileName="{name}.tif">urn:uuid:{name}</UUID></TiffData>'
            own.append(NOISE + sum(map(len, pages.values())))
        described += "</Pixels></Image>"
    for name, own in pages.items():
        identity = f' UUID="urn:uuid:{name}"' if identified else ""
        xml = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"{identity}>{described}</OME>'
        tifffile.imwrite(folder / f"{name}.tif", np.array(own), description=xml, metadata=None)
    return pages


@pytest.mark.parametrize("identified", [True, False])
def test_each_position_of_an_ome_set_has_its_own_channels_and_calibration(tmp_path, identified):
    pages = save_ome_set(tmp_path, [[(name, 0, 0), (name, 1, 0)] for name in "abc"], (2, 1), identified)
    for size, name in enumerate("abc", 1):
        np.testing.assert_array_equal(list(read_frames(tmp_path / f"{name}.tif")), [np.dstack(pages[name])])
        assert calibration(tmp_path / f"{name}.tif").micrometres == size


@pytest.mark.parametrize("files", ["aabb", "abab", "abcd"])
def test_a_file_of_an_ome_set_has_its_own_planes_even_if_renamed_and_alone(tmp_path, files):
    pages = save_ome_set(tmp_path, [[(name, n % 2, n // 2) for n, name in enumerate(files)]], (2, 2))
    (tmp_path / "a.tif").unlink()
    frames = list(read_frames((tmp_path / "b.tif").rename(tmp_path / "renamed.tif")))
    np.testing.assert_array_equal(frames, [np.dstack(pages["b"])] if files == "aabb" else pages["b"])
