"""A linear HOG model over an image pyramid, through OpenCV's `HOGDescriptor`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from benchmarks.peers.boxes import around
from benchmarks.peers.interface import scored
from benchmarks.peers.json_model import JsonModel
from benchmarks.peers.suppression import suppressed
from covcascade.detections import Detections

SCALE_STEP = 1.15
SUPPRESSION_IOU = 0.3
LOWEST_MARGIN = -1.0
ORIENTATIONS = 9


@dataclass(frozen=True)
class Level:
    pixels: np.ndarray
    zoom: np.ndarray
    """The level's pixels for each of the image's, in x and y."""


@dataclass(frozen=True)
class HogScan(JsonModel):
    window: tuple[int, int]
    cell: int
    object_size: float
    """The square root of the object's area in the window."""
    aspect: float
    size_range: tuple[float, float]
    weights: tuple[float, ...] = ()
    """One for each feature, then the bias."""

    @cached_property
    def descriptor(self) -> cv2.HOGDescriptor:
        block = (2 * self.cell, 2 * self.cell)
        hog = cv2.HOGDescriptor(
            self.window, block, self.stride, self.stride, ORIENTATIONS, _gammaCorrection=True
        )
        if self.weights:
            hog.setSVMDetector(np.array(self.weights, np.float32))
        return hog

    @property
    def stride(self) -> tuple[int, int]:
        return self.cell, self.cell

    @cached_property
    def object_extent(self) -> np.ndarray:
        return self.object_size * np.sqrt([self.aspect, 1 / self.aspect])

    @cached_property
    def padding(self) -> tuple[int, int]:
        """The whole cells that let the window reach an object at the frame's edge."""
        x, y = np.round((self.window - self.object_extent) / 2 / self.cell).clip(0) * self.cell
        return int(x), int(y)

    def pyramid(self, image: np.ndarray) -> Iterator[Level]:
        smallest, largest = self.size_range
        extent = np.array(image.shape[1::-1])
        for step in range(round(math.log(largest / smallest, SCALE_STEP)) + 1):
            target = np.round(extent * self.object_size / smallest / SCALE_STEP**step).astype(int)
            if (target + 2 * np.array(self.padding) < self.window).any():
                return
            image = halved_towards(image, target)
            yield Level(cv2.resize(image, target), target / extent)

    def hits(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """The corners and margins of the windows that the model does not rule out."""
        corners, margins = self.descriptor.detect(
            level.pixels, hitThreshold=LOWEST_MARGIN, winStride=self.stride, padding=self.padding
        )
        return np.reshape(corners, (-1, 2)), np.ravel(margins)

    def boxes(self, level: Level, corners: np.ndarray) -> np.ndarray:
        """The objects' boxes in the image, for windows in a level."""
        return around((corners + np.divide(self.window, 2)) / level.zoom, self.object_extent / level.zoom)

    def features(self, pixels: np.ndarray, corners: np.ndarray) -> np.ndarray:
        values = self.descriptor.compute(pixels, self.stride, self.padding, corners.astype(int).tolist())
        return values.reshape(len(corners), -1)

    def detect(self, image: np.ndarray) -> Detections:
        parts = []
        for level in self.pyramid(image):
            corners, margins = self.hits(level)
            parts.append(scored(self.boxes(level, corners), margins))
        found = Detections.concatenate(parts)
        return suppressed(found.boxes, found.scores, SUPPRESSION_IOU)


def halved_towards(image: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Halve the image until interpolating it down to `extent` skips no pixels."""
    while image.shape[1] > 2 * extent[0]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image
