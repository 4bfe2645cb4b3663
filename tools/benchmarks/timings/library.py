"""Each feature of the library, by the size and the kind of its image."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from matplotlib.figure import Figure
from skimage import data

import covcascade
from benchmarks.timings.inputs import SHAPES, outlined, save_scene
from benchmarks.timings.measuring import Rows, Task, by_size
from covcascade.detections import Detections
from covcascade.estimators import RegionCovariance, RegionMoments
from covcascade.evaluation.report import write_report
from covcascade.geometry.boxes import box_centres
from covcascade.io.results import ImageResult

_TRAININGS = {
    "Twenty outlines": ("outlines.json", {}),
    "Twenty clicks": ("clicks.csv", {}),
    'Twenty outlines, `from_model="round"`': ("outlines.json", {"from_model": "round"}),
    "Every box, `time=2`": ("labels.csv", {"time": 2}),
    'Every box, `recipe="paper", stages=3`': ("labels.csv", {"recipe": "paper", "stages": 3}),
    'Every box, `recipe="svm"`': ("labels.csv", {"recipe": "svm"}),
}


def features() -> Rows:
    return by_size(_feature_tasks)


def kinds() -> Rows:
    return by_size(_kind_tasks)


def training() -> Rows:
    image = covcascade.read_image(save_scene(SHAPES[1]).path)
    for labels, options in _TRAININGS.values():  # So that no figure includes compilation.
        covcascade.train(labels, **options | {"time": 0.5}).detect(image)
    _click(np.array([80.0, 60]))
    return by_size(_training_tasks)


def _feature_tasks(truth: ImageResult) -> Iterator[Task]:
    image, found = covcascade.read_image("scene.png"), outlined(truth).detections
    tifffile.imwrite("channels.tif", _four_channels(image).transpose(2, 0, 1), imagej=True)
    yield "`read_image`, PNG", partial(covcascade.read_image, "scene.png"), 5
    yield "`read_image`, four-channel 16-bit TIFF", partial(covcascade.read_image, "channels.tif"), 5
    models = {name: covcascade.load(name) for name in ("round", "objects", "head", "pedestrian")}
    for name, model in models.items():
        yield f"`detect`, `{name}`", partial(model.detect, image), 3
    yield "`detect`, `objects`, `outlines=True`", partial(models["objects"].detect, image, outlines=True), 3
    yield "`detect`, `round`, `scale=0.5`", partial(models["round"].detect, image, scale=0.5), 3
    yield "`found.measure`", partial(found.measure, image), 3
    yield "`found.to_mask`", partial(found.to_mask, image.shape), 3
    yield "`found.draw`", partial(found.draw, image), 3
    yield "`found.plot`, saved as PNG", partial(_plot, found, image), 2
    yield "`measure`, with all its files", partial(covcascade.measure, models["round"], "scene.png", "out"), 2
    for name in ("region_covariance", "central_moments", "moment_invariants", "radial_moments"):
        yield f"`{name}` of each object", partial(getattr(covcascade, name), image, found.boxes), 3
    crops = [image[y0:y1, x0:x1] for x0, y0, x1, y1 in found.boxes.astype(int)]
    for estimator in (RegionCovariance(), RegionMoments()):
        yield f"`{type(estimator).__name__}` on their crops", partial(estimator.fit_transform, crops), 3
    evaluate = partial(covcascade.evaluate, models["round"], "labels.csv")
    yield "`evaluate`", evaluate, 2
    yield "`evaluate`, `by_stage=True`", partial(evaluate, by_stage=True), 2
    yield "`write_report`", partial(write_report, evaluate(), "report.html"), 2


def _plot(found: Detections, image: np.ndarray) -> None:
    figure = Figure()
    found.plot(image, figure.add_subplot())
    figure.savefig("plot.png")


def _four_channels(image: np.ndarray) -> np.ndarray:
    return np.dstack([image, image[::-1], image[:, ::-1], image[::-1, ::-1]]).astype(np.uint16) * 200


def _kind_tasks(truth: ImageResult) -> Iterator[Task]:
    image, detect = covcascade.read_image("scene.png"), covcascade.load("round").detect

    def tiled(sample: np.ndarray) -> np.ndarray:
        rows, columns = np.arange(truth.height) % sample.shape[0], np.arange(truth.width) % sample.shape[1]
        return sample[np.ix_(rows, columns)]

    holed = image.astype(np.float32)
    holed[: truth.height // 4] = np.nan
    images = {
        "Four 16-bit channels": _four_channels(image),
        "Floats, a quarter of them NaN": holed,
        "An empty field": np.random.default_rng(0).poisson(400, image.shape).astype(np.uint16),
        **{f"`{name}`, tiled": tiled(getattr(data, name)()) for name in ("coins", "astronaut", "gravel")},
    }
    for name, each in images.items():
        yield name, partial(detect, each), 2


def _training_tasks(truth: ImageResult) -> Iterator[Task]:
    for name, (labels, options) in _TRAININGS.items():
        yield name, partial(covcascade.train, labels, **options), 1
    yield (
        "`Annotator`: a first click and `update`",
        partial(_click, box_centres(truth.detections.boxes)[0]),
        1,
    )


def _click(point: np.ndarray) -> None:
    with covcascade.Annotator(Path("scene.png")) as annotator:
        annotator.add_point(*point)
        annotator.update()
