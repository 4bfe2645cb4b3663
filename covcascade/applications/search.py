"""What a batch does to each picture."""

import hashlib
import pickle
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np

from covcascade.detection.detector import Detector
from covcascade.detection.model_file import serialise
from covcascade.detection.sizes import SMALLEST_SIZE, SizeLimits, SizeRange
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.imaging.channels import ChannelChoice, parse_channels
from covcascade.io.images import calibration


@dataclass(frozen=True, eq=False)
class Search:
    """A detector with the options of `covcascade detect`. An application overrides how to find, or to draw.

    >>> import covcascade, skimage.data
    >>> len(Search(covcascade.load("round"), min_size=30).find(skimage.data.coins()))
    24
    """

    detector: Detector
    min_score: float | None = None
    min_size: float | None = None
    max_size: float | None = None
    _: KW_ONLY
    scale: float | None = None
    channels: ChannelChoice = None
    outlines: bool = False
    scores: bool = False
    """Whether `draw` writes each score."""
    pixel_size: float | None = None
    """In µm. A batch takes it from each file, unless it is given."""

    def __post_init__(self) -> None:
        parse_channels(self.channels)
        least, greatest = self.detector.size_range(None, self.scale, self.pixel_size).scanned
        try:
            self.size_range()
        except InputError as error:
            raise InputError(
                f"{error}: give --min-size and a greater --max-size, "
                f"as the model's own range is {least:.0f} to {greatest:.0f}"
            ) from None

    def for_file(self, path: Path | None, frame: int | None = None) -> Self:
        """Adapted to the calibration of the file, or of one of its frames, if it has one."""
        stated = calibration(path, frame) if path and self.pixel_size is None else None
        return replace(self, pixel_size=stated.micrometres) if stated else self

    def key(self) -> bytes:
        """The same for searches that find the same, in any process and whatever they have cached."""
        values = [getattr(self, field.name) for field in fields(self)]
        parts = [serialise(each) if isinstance(each, Detector) else each for each in values]
        return hashlib.sha256(pickle.dumps((type(self).__qualname__, *parts))).digest()

    def size_range(self) -> SizeRange:
        return self.detector.size_range(self._limits, self.scale, self.pixel_size)

    def find(self, image: np.ndarray, jobs: int | None = None) -> Detections:
        return self.detector.detect(
            image,
            self.min_score,
            sizes=self._limits,
            scale=self.scale,
            pixel_size=self.pixel_size,
            channels=self.channels,
            outlines=self.outlines,
            jobs=jobs,
        )

    @property
    def _limits(self) -> SizeLimits:
        return None if self.min_size is None else max(self.min_size, SMALLEST_SIZE), self.max_size

    def draw(self, image: np.ndarray, found: Detections) -> np.ndarray:
        return found.draw(image, scores=self.scores, pixel_size=self.pixel_size)
