"""dlib's simple object detector: Felzenszwalb's HOG and a structural SVM."""

import json
import re
import tempfile
import zipfile
from pathlib import Path

import cv2
import dlib
import numpy as np

from benchmarks.peers import boxes
from benchmarks.peers.interface import Runner, TrainingTask, scored
from benchmarks.peers.pixels import as_bytes
from benchmarks.peers.sampling import spread
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.overlap import pairwise_iou
from covcascade.scenes import Scene

WINDOW_SIZE = 48
SVM_C = 5
LOWEST_MARGIN = -1.0
# The solver scans every image in each iteration, so the budget also limits their area.
PIXELS_A_SECOND = 150_000


def train(task: TrainingTask, model: Path) -> None:
    zoom = WINDOW_SIZE / boxes.size_range(task.labels)[0]
    aspect = boxes.median_aspect(task.labels)
    scenes = task.labels.scenes
    area = np.mean([np.prod(scene.load().shape[:2]) for scene in spread(scenes, 10)]) * zoom**2
    scenes = spread(scenes, max(1, int(task.seconds * PIXELS_A_SECOND / area)))
    images = [_zoomed(as_bytes(scene.load()), zoom) for scene in scenes]
    options = dlib.simple_object_detector_training_options()
    options.C = SVM_C
    options.add_left_right_image_flips = True
    options.detection_window_size = WINDOW_SIZE**2
    options.max_runtime_seconds = task.seconds
    options.num_threads = 1
    options.upsample_limit = 0
    detector = _fitted(images, [_rectangles(scene, zoom, aspect) for scene in scenes], options)
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(model, "w") as archive:
        weights = Path(folder) / "detector.svm"
        detector.save(str(weights))
        archive.write(weights, weights.name)
        archive.writestr("zoom.json", json.dumps(zoom))


def _fitted(
    images: list[np.ndarray], labels: list[list[dlib.rectangle]], options: object
) -> dlib.fhog_object_detector:
    """Without each label that no window of its pyramid fits, which dlib names one at a time."""
    while True:
        try:
            return dlib.train_simple_object_detector(images, labels, options)
        except RuntimeError as error:
            named = re.search(
                r"image index\s+(\d+).*?truth rect:\s+\[\(-?\d+, (-?\d+)\)", str(error), re.DOTALL
            )
            # The mirrored images follow the others, and keep their labels' tops.
            own = labels[int(named[1]) % len(labels)] if named else []
            unfit = [each for each in own if named and each.top() == int(named[2])]
            if not unfit:
                raise
            own.remove(unfit[0])


def load(model: Path) -> Runner:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(model) as archive:
        detector = dlib.fhog_object_detector(archive.extract("detector.svm", folder))
        zoom = json.loads(archive.read("zoom.json"))

    def detect(image: np.ndarray) -> Detections:
        rectangles, margins, _ = detector.run(_zoomed(image, zoom), 0, LOWEST_MARGIN)
        corners = [(r.left(), r.top(), r.right() + 1, r.bottom() + 1) for r in rectangles]
        return scored(np.reshape(corners, (-1, 4)) / zoom, np.array(margins))

    return Runner(detect)


def _zoomed(image: np.ndarray, zoom: float) -> np.ndarray:
    return cv2.resize(image, None, fx=zoom, fy=zoom)


def _rectangles(scene: Scene, zoom: float, aspect: float) -> list[dlib.rectangle]:
    """dlib refuses labels that its window cannot match: odd shapes, tiny ones and close pairs."""
    extents = box_sizes(scene.boxes)[:, None] * np.sqrt([aspect, 1 / aspect])
    shaped = boxes.around(box_centres(scene.boxes), extents) * zoom
    crowded = np.triu(pairwise_iou(shaped, shaped), 1).max(axis=0, initial=0) > 0.3
    usable = shaped[~crowded & (box_sizes(shaped) > 0.85 * WINDOW_SIZE)].round().astype(int)
    return [dlib.rectangle(x0, y0, x1 - 1, y1 - 1) for x0, y0, x1, y1 in usable.tolist()]
