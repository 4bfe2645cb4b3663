"""The positions and scales that a scan visits."""

import math
from typing import NamedTuple

import numpy as np

from covcascade.imaging.windows import make_windows

Box = tuple[float, float, float, float]
_OVERHANG = 1.3
"""An object may be this much wider or taller than the picture."""


class ScanRegion(NamedTuple):
    """What to look for in one of the pictures of a `Pyramids`."""

    picture: int
    area: Box
    """Where the objects' centres may lie."""
    sizes: tuple[float, float]


class Layer(NamedTuple):
    """Windows of one size, centred at (x + column * stride, y + row * stride)."""

    picture: int
    size: float
    stride: float
    x: float
    y: float
    columns: int
    rows: int


def whole_picture(shapes: np.ndarray, picture: int, sizes: tuple[float, float]) -> ScanRegion:
    return ScanRegion(picture, (0, 0, float(shapes[picture, 1]), float(shapes[picture, 0])), sizes)


def layers_of(
    region: ScanRegion, shapes: np.ndarray, aspect: float, per_octave: float, stride: float
) -> list[Layer]:
    """The grid, centred on the area. `stride` is a part of the window's size."""
    height, width = shapes[region.picture].tolist()
    fitting = _OVERHANG * min(width / math.sqrt(aspect), height * math.sqrt(aspect))
    smallest, largest = region.sizes[0], min(region.sizes[1], fitting)
    x0, y0, x1, y1 = region.area
    layers = []
    for step in range(round(math.log2(largest / smallest) * per_octave) + 1):
        size = smallest * 2 ** (step / per_octave)
        apart = size * stride
        columns, rows = int((x1 - x0) / apart) + 1, int((y1 - y0) / apart) + 1
        x, y = (x0 + x1 - (columns - 1) * apart) / 2, (y0 + y1 - (rows - 1) * apart) / 2
        layers.append(Layer(region.picture, size, apart, x, y, columns, rows))
    return layers


class Grid:
    """The windows of some layers, numbered, so that any of them can be made without the rest."""

    def __init__(self, layers: list[Layer]) -> None:
        self.layers = layers
        self._layers = np.array(layers, float).reshape(-1, len(Layer._fields))
        self._starts = np.cumsum([0, *(layer.columns * layer.rows for layer in layers)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def as_maps(self, values: np.ndarray) -> list[np.ndarray]:
        """Views of a value for each window, as (rows, columns, ...) for each layer."""
        parts = np.split(values, self._starts[1:-1])
        return [
            part.reshape(layer.rows, layer.columns, *part.shape[1:])
            for layer, part in zip(self.layers, parts, strict=False)
        ]

    def __getitem__(self, numbers: np.ndarray | slice) -> np.ndarray:
        if isinstance(numbers, slice):
            numbers = np.arange(numbers.start, numbers.stop)
        layer = np.searchsorted(self._starts, numbers, side="right") - 1
        picture, size, stride, x, y, columns, _ = self._layers[layer].T
        row, column = np.divmod(numbers - self._starts[layer], columns.astype(int))
        return make_windows(x + column * stride, y + row * stride, size, picture)
