"""One run of `measure`, as the command and the library share it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from covcascade import __version__
from covcascade.applications.batch import Batch
from covcascade.applications.measuring.measurements import TABLE_FILES, Measurements
from covcascade.applications.measuring.report import picture_name, write_report
from covcascade.applications.measuring.search import PIXELS, MeasuringSearch, given_calibration
from covcascade.atomic import together
from covcascade.detection.detector import Detector
from covcascade.detections import PixelSize
from covcascade.drawing.overlay import Overlay
from covcascade.errors import InputError
from covcascade.imaging.channels import ChannelChoice
from covcascade.io.inputs import Source
from covcascade.io.results import ImageResult, check_output
from covcascade.models import load
from covcascade.records import require

MEASURE_FILES = (*TABLE_FILES, "report.html")
_SHOWN_PICTURES, _SHOWN_SIDE, _LISTED_INPUTS = 4, 1400, 10
_LEAST_CLEAR_ZOOM, _CLOSE_UP_SHAPE = 0.5, (600, 1080)
_TELLING_WEIGHT = 0.05
"""A few objects with this share of the weight can move D90."""
_PathLike = str | os.PathLike[str]


def measure(
    model: Detector | _PathLike,
    inputs: _PathLike | Iterable[_PathLike],
    output: _PathLike | None = None,
    *,
    pixel_size: PixelSize | None = None,
    unit: str | None = None,
    scale: float | None = None,
    channels: ChannelChoice = None,
    min_score: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    overlays: bool = True,
    scores: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_picture: Callable[[ImageResult], object] | None = None,
) -> Measurements:
    """Find, outline and measure the objects in images, stacks, videos and folders.

    `model` is a detector, its file, or a shipped model's name. With an `output` folder, this writes what
    `covcascade measure` writes, whose options these are. `pixel_size` is a pixel's side, or its width and
    height, in `unit` (µm by default); without it each file's calibration is used, or else pixels.
    `on_picture` gets each picture's result in turn. If it raises, a later call goes on from there.
    For an array, use `detector.detect(image, outlines=True).measure(image)`.

    >>> import PIL.Image, skimage.data
    >>> coins = getfixture("tmp_path") / "coins.png"
    >>> PIL.Image.fromarray(skimage.data.coins()).save(coins)
    >>> measured = measure("round", coins, pixel_size=0.4, unit="mm")
    >>> len(measured.objects["diameter"]), measured.summary["unit"].tolist()
    (24, ['mm'])
    """
    given = [inputs] if isinstance(inputs, str | os.PathLike | np.ndarray) else list(inputs)
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    problem = "give the paths of images, videos or folders; for an array, use `found.measure(image)`"
    require(0 < len(paths) == len(given), problem)
    search = MeasuringSearch(
        load(os.fspath(model)) if isinstance(model, str | os.PathLike) else model,
        min_score,
        min_size,
        max_size,
        scale=scale,
        channels=channels,
        scores=scores,
        calibration=given_calibration(pixel_size, unit),
    )
    folder = None if output is None else Path(output)
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else "A detector in memory"
    survey = Survey(search, name, paths, folder, unit, overlays, jobs, scheduler)
    files = [folder / file for file in MEASURE_FILES] if folder else []
    for file in files:
        check_output(file, survey.batch.inputs.protected)
    with survey.batch.running(files[0] if files else None) as results, together(files):
        survey.take(results, on_picture)
    return survey.measurements


class Survey:
    """Run its `batch`, and give the results to `take`."""

    def __init__(
        self,
        search: MeasuringSearch,
        model_name: str,
        inputs: Sequence[Path],
        folder: Path | None,
        unit: str | None,
        overlays: bool,
        jobs: int | None,
        scheduler: str | None,
    ) -> None:
        self.measurements = Measurements(None if search.calibration else unit)
        self.batch = Batch(
            search, inputs, folder / "overlays" if folder and overlays else None, jobs, scheduler
        )
        self._search, self._model_name, self._inputs, self._folder = search, model_name, inputs, folder

    def take(
        self, results: Iterable[ImageResult], on_picture: Callable[[ImageResult], object] | None = None
    ) -> None:
        """Gather the figures, and write the tables and the report if there is a folder for them."""
        sources, shown = self.batch.inputs.sources, []
        spread = np.linspace(0, len(sources) - 1, _SHOWN_PICTURES).round().astype(int)
        waiting = {(sources[number].name, sources[number].image_id): sources[number] for number in spread}
        for result in results:
            self.measurements.add(result)
            if on_picture:
                on_picture(result)
            if source := waiting.pop((result.name, result.image_id), None):
                shown.append((source, result))
        self.measurements.failures = self.batch.failures
        self.measurements.notes = [
            *self.batch.size_tally.advice(),
            *self._weight_notes(),
            *self._unit_notes(),
        ]
        if self._folder:
            self.measurements.write(self._folder)
            report = self._folder / MEASURE_FILES[-1]
            write_report(report, self.measurements, self._overlays(shown), self._settings())

    def _weight_notes(self) -> list[str]:
        return [
            f"{tally.filling:,} of {tally.whole:,} whole objects nearly fill their frame, and so carry "
            f"{tally.filling_weight / tally.weight:.0%} of the weight in the size figures: if the frames "
            "were aimed at them, take plain percentiles of `diameter` in objects.csv"
            for tally in self.measurements.totals().values()
            if tally.filling < tally.whole and tally.filling_weight > _TELLING_WEIGHT * tally.weight
        ]

    def _unit_notes(self) -> list[str]:
        units = {unit: tally.images for unit, tally in self.measurements.totals().items()}
        if PIXELS not in units:
            return []
        which = "the pictures" if len(units) == 1 else f"{units[PIXELS]:,} of the pictures"
        return [f"no pixel size is known for {which}, so their sizes are in pixels; --pixel-size gives one"]

    def _overlays(self, shown: Iterable[tuple[Source, ImageResult]]) -> Iterator[tuple[np.ndarray, str]]:
        """Drawn anew at the page's size, as thin lines and numbers would not survive shrinking."""
        for source, result in shown:
            with suppress(InputError):  # A file may have gone since.
                image = next(pixels for frame, pixels in source.frames() if frame == result.frame)
                overlay = self._search.overlay(result.detections, numbers=None)
                zoom = min(overlay.zoom_for_numbers(image.shape), _SHOWN_SIDE / max(image.shape[:2]))
                name = picture_name(result.name, result.frame)
                yield overlay.draw(image, zoom), name
                if zoom < _LEAST_CLEAR_ZOOM and len(result.detections):
                    yield _close_up(overlay, image), f"A part of {name}"

    def _settings(self) -> list[tuple[str, str]]:
        search, more = self._search, len(self._inputs) - _LISTED_INPUTS
        given, (low, high) = search.calibration, search.size_range().scanned
        adapts = search.scale is None
        return [
            ("Program", f"covcascade {__version__}"),
            ("Model", self._model_name),
            ("Classes", ", ".join(search.detector.class_names)),
            (
                "Inputs",
                "\n".join(map(str, self._inputs[:_LISTED_INPUTS])) + f"\nand {more:,} more" * (more > 0),
            ),
            (
                "Least score",
                f"{search.detector.threshold if search.min_score is None else search.min_score:.4g}",
            ),
            ("Sizes searched", f"{low:.0f} to {high:.0f} px"),
            (
                "Scale",
                "By calibration, where the model and a file have one" if adapts else f"{search.scale:g}",
            ),
            ("Channels searched", "The model's choice" if search.channels is None else str(search.channels)),
            (
                "Pixel size",
                f"{given.width:g} × {given.height:g} {given.unit}" if given else "Each file's own",
            ),
        ]


def _close_up(overlay: Overlay, image: np.ndarray) -> np.ndarray:
    """The surroundings of the first object, at the image's own resolution."""
    corner = overlay.outlines[0].mean(axis=0)[::-1] - np.divide(_CLOSE_UP_SHAPE, 2)
    top, left = np.minimum(corner, np.subtract(image.shape[:2], _CLOSE_UP_SHAPE)).clip(0).astype(int)
    part = image[top : top + _CLOSE_UP_SHAPE[0], left : left + _CLOSE_UP_SHAPE[1]]
    return replace(overlay, outlines=overlay.outlines.shifted((-left, -top)), legend=()).draw(part)
