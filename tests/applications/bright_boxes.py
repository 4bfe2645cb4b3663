"""A stand-in detector whose answers are known exactly, for testing what is built around a detector."""

import numpy as np
from scipy import ndimage

from covcascade.detection.sizes import SizeRange
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres, box_sizes

searched = []
"""The shape of each image given to any `BrightBoxes`."""


class BrightBoxes:
    """Finds each connected area whose value is in a range."""

    class_names = ("box",)
    sizes = (4, 200)
    threshold = 0.5
    pixel_sizes = None

    def __init__(self, low=128, high=255):
        self.low, self.high = low, high

    def size_range(self, sizes=None, scale=None, pixel_size=None):
        return SizeRange.of(self.sizes, sizes, scale or 1)

    def detect(self, image, min_score=None, *, regions=None, sizes=None, **_):
        searched.append(image.shape)
        grey = np.atleast_3d(image)[:, :, 0]
        areas = ndimage.find_objects(ndimage.label((grey >= self.low) & (grey <= self.high))[0])
        boxes = np.array([(x.start, y.start, x.stop, y.stop) for y, x in areas], float).reshape(-1, 4)
        if regions is not None:
            centres = box_centres(boxes)[:, None]
            boxes = boxes[((centres >= regions[:, :2]) & (centres < regions[:, 2:])).all(axis=2).any(axis=1)]
        if sizes is not None:
            boxes = boxes[(box_sizes(boxes) >= (sizes[0] or 0)) & (box_sizes(boxes) <= (sizes[1] or np.inf))]
        return Detections(boxes, np.full(len(boxes), 0.9), np.zeros(len(boxes), np.intp), self.class_names)


def picture_of(boxes, shape=(64, 96), value=255):
    image = np.zeros(shape, np.uint8)
    for x0, y0, x1, y1 in boxes:
        image[y0:y1, x0:x1] = value
    return image


def row_of(count):
    """A picture of `count` squares."""
    return picture_of([(4 + 16 * index, 20, 12 + 16 * index, 28) for index in range(count)])
