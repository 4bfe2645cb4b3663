"""Whatever is written reads back the same: outlines, points, pixels and awkward names."""

import base64
import io
import json
import sys
from dataclasses import replace

import label_samples as samples
import numpy as np
import pytest
import tifffile
from PIL import Image

from covcascade.detections import Detections
from covcascade.geometry.outlines import Outlines
from covcascade.geometry.raster import outline_ious
from covcascade.io.images import calibration, read_image
from covcascade.io.inputs import collect_inputs
from covcascade.io.labels import read_labels
from covcascade.io.results import ImageResult, write_results

FILES = [("out.json", None), ("out.csv", None), ("out.geojson", None)]
FOLDERS = ["yolo", "labelme", "imagej", "masks", "geojson"]
OUTPUTS = [*FILES, *(("out", format) for format in FOLDERS)]
each_output = pytest.mark.parametrize(("name", "format"), OUTPUTS)
each_output_of_outlines = pytest.mark.parametrize(("name", "format"), [FILES[0], *OUTPUTS[2:]])
SHAPE = (96, 128)


def stars(names=("red", "white")):
    """Three concave outlines, of which one runs the other way round."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) * np.tile([19.3, 14.1], 8)[:, None]
    outlines = Outlines.of([ring + 22.4, ring[::-1] + np.array([70, 30.5]), ring + np.array([100, 70])])
    return Detections(outlines.boxes, np.array([0.9, 0.8, 0.7]), np.array([0, 1, 0]), names, outlines)


def picture(path, pixels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(
        np.random.default_rng(0).integers(0, 255, SHAPE, np.uint8) if pixels is None else pixels
    ).save(path)
    return path


def export(output, format, found, *inputs):
    results = (
        ImageResult(source.name, source.path, source.image_id, frame, *pixels.shape[:2], found)
        for source in collect_inputs(inputs).sources
        for frame, pixels in source.frames()
    )
    write_results(output, results, format)
    return read_labels(output)


def names_of(labelled):
    return [labelled.class_names[index] for index in labelled.scenes[0].classes]


def assert_same_shapes(read, found, least_iou=0.9999):
    rows = np.arange(len(found))
    assert len(read) == len(found)
    assert outline_ious(read.polygons, rows, found.polygons, rows).min() > least_iou


@each_output_of_outlines
def test_outlines_read_back(tmp_path, name, format):
    labelled = export(tmp_path / name, format, stars(), picture(tmp_path / "in" / "a.png"))
    assert_same_shapes(labelled.scenes[0].objects, stars(), 0.93 if format == "masks" else 0.9999)
    assert names_of(labelled) == ["red", "white", "red"]


@each_output_of_outlines
def test_an_object_with_no_outline_among_others_keeps_its_box(tmp_path, name, format):
    found = Detections.concatenate([stars(), Detections.of_boxes([5, 60, 25, 90])])
    read = export(tmp_path / name, format, found, picture(tmp_path / "in" / "a.png")).scenes[0].objects
    assert_same_shapes(read, found, 0.93)
    np.testing.assert_allclose(read.boxes[3], [5, 60, 25, 90], atol=1e-4)


@pytest.mark.parametrize(("name", "format"), [each for each in OUTPUTS if each[1] not in ("yolo", "masks")])
def test_points_read_back(tmp_path, name, format):
    points = np.array([[10.5, 20.25], [70, 3]])
    found = replace(Detections.of_boxes(np.tile(points, 2)), points=points)
    read = export(tmp_path / name, format, found, picture(tmp_path / "in" / "a.png")).scenes[0].objects
    np.testing.assert_allclose(read.points, points)


@pytest.mark.parametrize("format", FOLDERS)
def test_a_picture_with_no_objects_reads_back_as_a_background(tmp_path, format):
    labelled = export(tmp_path / "out", format, stars()[:0], picture(tmp_path / "in" / "a.png"))
    assert [len(scene.objects) for scene in labelled.scenes] == [0]


def test_a_label_image_numbers_the_objects_and_keeps_those_that_touch_apart(tmp_path):
    corners = 4.0 * np.mgrid[:20, :20].reshape(2, -1).T
    found = Detections.of_boxes(np.hstack([corners, corners + 4]))
    labelled = export(tmp_path / "out", "masks", found, picture(tmp_path / "in" / "a.png"))
    mask = np.array(Image.open(tmp_path / "out" / "masks" / "a.tif"))
    assert mask.shape == SHAPE and np.array_equal(mask[:80:4, :80:4].T.ravel(), np.arange(1, 401))
    assert np.array_equal(labelled.scenes[0].boxes, found.boxes)


def test_pycocotools_gets_the_outlines(tmp_path):
    from pycocotools import mask

    export(tmp_path / "out.json", None, stars(), picture(tmp_path / "a.png"))
    entries = json.loads((tmp_path / "out.json").read_text())
    areas = [mask.area(mask.frPyObjects(entry["segmentation"], *SHAPE))[0] for entry in entries]
    np.testing.assert_allclose(areas, stars().outlines.areas, rtol=0.02)


def geotiff(path, step, origin, crs):
    is_geographic = crs == 4326
    keys = (1, 1, 0, 2, 1024, 0, 1, 1 + is_geographic, 2048 if is_geographic else 3072, 0, 1, crs)
    tags = [(33550, "d", 3, (step, step, 0)), (33922, "d", 6, (0, 0, 0, *origin, 0)), (34735, "H", 12, keys)]
    tifffile.imwrite(path, np.zeros(SHAPE, np.uint8), extratags=tags)
    return path


@pytest.mark.parametrize("name", ["out", "out.geojson"])
@pytest.mark.parametrize(
    ("step", "origin", "crs", "urn"),
    [(0.25, (500_000, 4_000_000), 32633, "EPSG::32633"), (2e-7, (13.4, 52.5), 4326, "OGC:1.3:CRS84")],
)
def test_geojson_of_a_geotiff_is_in_map_coordinates(tmp_path, name, step, origin, crs, urn):
    labelled = export(tmp_path / name, "geojson", stars(), geotiff(tmp_path / "a.tif", step, origin, crs))
    document = json.loads(next(tmp_path.rglob("*.geojson")).read_text())
    assert document["crs"]["properties"]["name"] == f"urn:ogc:def:crs:{urn}"
    for feature, box in zip(document["features"], stars().boxes, strict=True):
        x, y = (np.array(feature["geometry"]["coordinates"][0]) - origin).T / step
        np.testing.assert_allclose([x.min(), -y.max(), x.max(), -y.min()], box, atol=1e-3)
        assert (x[0], y[0]) == (x[-1], y[-1])
        assert x[:-1] @ y[1:] > x[1:] @ y[:-1], "outer rings run anticlockwise"
    assert_same_shapes(labelled.scenes[0].objects, stars())


def test_pictures_on_different_maps_do_not_share_a_geojson_file(tmp_path):
    inputs = geotiff(tmp_path / "a.tif", 1, (0, 0), 32633), picture(tmp_path / "b.png")
    with pytest.raises(ValueError, match=r"b\.png: its coordinate system"):
        export(tmp_path / "out.geojson", None, stars(), *inputs)


def unusual_pictures(folder):
    rng, calibrated = np.random.default_rng(1), {"imagej": True, "resolution": (4, 2)}

    def noise(*shape, dtype=np.uint16):
        return rng.integers(0, 200 if dtype == np.uint8 else 3000, shape).astype(dtype)

    picture(folder / "deep.png", noise(*SHAPE))
    picture(folder / "grey.pgm", noise(*SHAPE, dtype=np.uint8))
    picture(folder / "photo.gif", noise(*SHAPE, dtype=np.uint8))
    tifffile.imwrite(folder / "float.tif", noise(*SHAPE, dtype=np.float32) / 7)
    tifffile.imwrite(folder / "rgb.tif", noise(*SHAPE, 3), photometric="rgb")
    for channels, dtype in ((2, np.uint16), (3, np.uint8), (4, np.uint8), (7, np.float32)):
        pixels, metadata = noise(channels, *SHAPE, dtype=dtype), {"axes": "CYX", "unit": "um"}
        tifffile.imwrite(folder / f"channels{channels}.tif", pixels, metadata=metadata, **calibrated)
    for channels in (2, 5):
        pixels, metadata = noise(2, channels, *SHAPE), {"axes": "TCYX", "unit": "um"}
        tifffile.imwrite(folder / f"stack{channels}.tif", pixels, metadata=metadata, **calibrated)
    return folder


@pytest.mark.parametrize("format", FOLDERS)
def test_pictures_of_any_depth_and_channels_read_back_whole_and_only_once(tmp_path, format):
    sources = collect_inputs([unusual_pictures(tmp_path / "in")]).sources
    searched = [(pixels, calibration(source.path)) for source in sources for _, pixels in source.frames()]
    for _ in range(2):
        scenes = export(tmp_path / "out", format, stars(), tmp_path / "in").scenes
    for scene, (pixels, pixel) in zip(scenes, searched, strict=True):
        np.testing.assert_array_equal(scene.load(), pixels, strict=True)
        assert calibration(scene.path) == pixel


def test_labelme_and_ultralytics_get_8_bit_pictures(tmp_path):
    for format in ("labelme", "yolo"):
        export(tmp_path / format, format, stars(), unusual_pictures(tmp_path / "in"))
    shown = list((tmp_path / "yolo" / "images").glob("[!.]*"))
    for path in (tmp_path / "labelme").glob("*.json"):
        document = json.loads(path.read_text())
        embedded = document["imageData"] and io.BytesIO(base64.b64decode(document["imageData"]))
        shown.append(embedded or path.with_name(document["imagePath"]))
    assert len(shown) == 2 * 13
    for file in shown:
        with Image.open(file) as image:
            assert image.format in ("PNG", "TIFF") and image.mode in ("L", "RGB")
            assert image.size == SHAPE[::-1] and np.std(image) > 30


def test_imagej_gets_an_upright_copy_of_a_turned_picture_in_its_own_folder(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, SHAPE[::-1], np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(274, "H", 1, 6)])
    for _ in range(2):
        (scene,) = export(tmp_path, "imagej", stars(), tmp_path).scenes
    assert np.array_equal(scene.load(), read_image(tmp_path / "a.tif"))
    assert_same_shapes(scene.objects, stars())


@each_output
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_awkward_file_names_read_back(tmp_path, name, format):
    stems = ["a\rb", "a\nb", "a\r\nb", "a\\b", "a\udce9", "a\udcff", " a", "a ", "a", '=a,"b"', "a#1", "😀"]
    for level, stem in enumerate(stems):
        picture(tmp_path / f"{stem}.png", np.full(SHAPE, level, np.uint8))
    picture(tmp_path / "a" / "b.png", np.full(SHAPE, len(stems), np.uint8))
    labelled = export(tmp_path / name, format, stars(), tmp_path)
    assert sorted(scene.load()[0, 0] for scene in labelled.scenes) == list(range(len(stems) + 1))


@each_output
@pytest.mark.parametrize(
    "names", [("ignore", "Ignore*"), ("__ignore__", "_background_"), ("a\rb", "a\\b"), ("😀/x", "a\nb: c")]
)
def test_awkward_class_names_read_back(tmp_path, name, format, names):
    labelled = export(tmp_path / name, format, stars(names), picture(tmp_path / "in" / "a.png"))
    assert names_of(labelled) == [*names, names[0]]


@each_output
@pytest.mark.parametrize("layout", ["voc", "yolo_boxes", "labelme_circles", "csv_corners", "masks"])
def test_an_export_inside_a_labelled_folder_is_not_its_labels(tmp_path, name, format, layout):
    samples.save_images(tmp_path / "images")
    getattr(samples, layout)(tmp_path)
    own = samples.contents(read_labels(tmp_path))
    for number in range(3):  # More files than the folder's own.
        found = stars().shifted(-number, 0)
        export(tmp_path / f"test{number}{name[3:]}", format, found, tmp_path / "images")
    assert samples.contents(read_labels(tmp_path)) == own
    assert samples.contents(read_labels(tmp_path, "test")) == own
