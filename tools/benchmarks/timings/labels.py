"""Writing, reading and scoring many boxes."""

import io
import json
import shutil
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import covcascade
from benchmarks.timings.inputs import outlined, save_micrograph
from benchmarks.timings.measuring import Rows, seconds, shown
from covcascade.detections import Detections
from covcascade.evaluation import score_detections
from covcascade.io.results import write_results

BOXES = 100_000
_EXPORTS = {
    "coco": "found.json",
    "csv": "found.csv",
    "yolo": "yolo",
    "labelme": "labelme",
    "imagej": "imagej",
    "geojson": "geojson",
    "masks": "masks",
}


def formats() -> Rows:
    truth = outlined(save_micrograph(Path("scene.png"), (160, 160), 10))
    Path("images").mkdir()
    paths = [Path(shutil.copy("scene.png", f"images/{number}.png")) for number in range(1000)]
    results = [replace(truth, name=path.name, path=path, image_id=n) for n, path in enumerate(paths)]
    yield [f"{len(paths):,} images, {len(paths) * len(truth.detections):,} objects", "Write", "Read"]
    for name, output in _EXPORTS.items():
        written = shown(seconds(partial(write_results, output, results, name), 1))
        yield [name, written, shown(seconds(partial(covcascade.read_labels, output), 2))]
    for name, data in _write_other_formats(paths, truth.detections.boxes.astype(int).tolist()).items():
        yield [name, "", shown(seconds(partial(covcascade.read_labels, data)))]


def _write_other_formats(images: list[Path], boxes: list[list[int]]) -> dict[str, str]:
    sized = [(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in boxes]
    row = " ".join(map(str, [len(boxes), *np.ravel(sized)]))
    Path("info.dat").write_text("".join(f"{image} {row}\n" for image in images))
    tags = "".join("<box left='{}' top='{}' width='{}' height='{}'/>".format(*box) for box in sized)
    entries = "".join(f"<image file='{image}'>{tags}</image>" for image in images)
    Path("dlib.xml").write_text(f"<dataset><images>{entries}</images></dataset>")
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>a</name><bndbox>{corners.format(*box)}</bndbox></object>" for box in boxes
    )
    for folder in ("voc", "crops/pos", "crops/neg"):
        shutil.copytree("images", folder)
    for image in images:
        annotation = f"<annotation><filename>{image.name}</filename>{objects}</annotation>"
        Path("voc", image.stem + ".xml").write_text(annotation)
    return {"voc": "voc", "dlib": "dlib.xml", "opencv": "info.dat", "crops": "crops"}


def many_boxes() -> Rows:
    yield [f"{BOXES:,} boxes", "Reading", "pycocotools", "Reading and scoring", "pycocotools"]
    for images in (2_500, 25_000):
        _write_coco_and_results(images)
        ours = [seconds(task) for task in (partial(covcascade.read_labels, "truth.json"), _score)]
        with redirect_stdout(io.StringIO()):
            theirs = [seconds(_read_with_pycocotools), seconds(_score_with_pycocotools, 1)]
        yield [f"In {images:,} images", *map(shown, (ours[0], theirs[0], ours[1], theirs[1]))]


def _write_coco_and_results(images: int) -> None:
    rng = np.random.default_rng(0)
    boxes = np.hstack([rng.uniform(0, 580, (BOXES, 2)), rng.uniform(20, 60, (BOXES, 2))]).round(2)
    guesses = (boxes + rng.normal(0, 2, boxes.shape)).round(2).tolist()
    entries = [{"image_id": n * images // BOXES, "category_id": 1} for n in range(BOXES)]
    for number in range(images):
        Path(f"{number}.png").touch()
    truth = {
        "info": {},
        "images": [{"id": n, "file_name": f"{n}.png", "width": 640, "height": 640} for n in range(images)],
        "annotations": [
            entries[n] | {"id": n + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            for n, box in enumerate(boxes.tolist())
        ],
        "categories": [{"id": 1, "name": "object"}],
    }
    Path("truth.json").write_text(json.dumps(truth))
    found = [entries[n] | {"bbox": box, "score": rng.random()} for n, box in enumerate(guesses)]
    Path("found.json").write_text(json.dumps(found))


def _score() -> None:
    labelled = covcascade.read_labels("truth.json")
    rows = np.array([[*each["bbox"], each["score"]] for each in json.loads(Path("found.json").read_text())])
    rows[:, 2:4] += rows[:, :2]
    by_image = rows.reshape(len(labelled.scenes), -1, 5)
    score_detections(
        labelled, [Detections(own[:, :4], own[:, 4], np.zeros(len(own), int)) for own in by_image]
    )


def _read_with_pycocotools() -> object:
    from pycocotools.coco import COCO

    return COCO("truth.json")


def _score_with_pycocotools() -> None:
    """Asked only for what we compute: one range of areas and one cap on detections."""
    from pycocotools.cocoeval import COCOeval

    truth = _read_with_pycocotools()
    scoring = COCOeval(truth, truth.loadRes("found.json"), "bbox")
    scoring.params.areaRng, scoring.params.maxDets = scoring.params.areaRng[:1], [100]
    scoring.evaluate()
    scoring.accumulate()
