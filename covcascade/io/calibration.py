"""How large a pixel is, and where it lies on a map."""

import math
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

MICROMETRES_IN = {
    **{"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "dm": 1e5, "m": 1e6, "km": 1e9},
    **{"inch": 25_400.0, "ft": 304_800.0},
}
_SPELLINGS = {
    **dict.fromkeys(("μm", "um", "micron", "micrometer"), "µm"),
    **dict.fromkeys(("å", "a", "angstrom", "ångström"), "Å"),
    **dict.fromkeys(("in", "inche"), "inch"),
    **{"nanometer": "nm", "millimeter": "mm", "centimeter": "cm", "meter": "m", "kilometer": "km"},
    **{"foot": "ft", "feet": "ft"},
    **dict.fromkeys(("pixel", "px"), ""),
}


@dataclass(frozen=True)
class Calibration:
    """The width and height of one pixel, in `unit`.

    >>> Calibration(250, 1000, "nm").micrometres
    0.5
    """

    width: float
    height: float
    unit: str

    @property
    def micrometres(self) -> float | None:
        """The square root of a pixel's area in µm, or None if the unit is no known length."""
        factor = MICROMETRES_IN.get(self.unit)
        return factor and math.sqrt(self.width * self.height) * factor


def _usual_spelling(unit: str) -> str:
    unescaped = re.sub(r"\\u([0-9a-cA-C][0-9a-fA-F]{3})", lambda code: chr(int(code[1], 16)), unit).strip()
    word = unicodedata.normalize("NFKC", unescaped).lower().removesuffix("s").replace("metre", "meter")
    return _SPELLINGS.get(word, unescaped)


def stated_calibration(
    width: float | None, height: float | None, unit: str, height_unit: str = ""
) -> Calibration | None:
    """A file's figures with the unit in its usual spelling, or None if they state no size.

    >>> stated_calibration(0.5, 250, "microns", height_unit="nm")
    Calibration(width=0.5, height=0.25, unit='µm')
    """
    unit, height_unit, width = _usual_spelling(unit), _usual_spelling(height_unit), float(width or 0)
    if height and height_unit != unit and {unit, height_unit} <= MICROMETRES_IN.keys():
        height = height * MICROMETRES_IN[height_unit] / MICROMETRES_IN[unit]
    height = float(height or width)
    return Calibration(width, height, unit) if unit and width > 0 and 0 < width * height < math.inf else None


@dataclass(frozen=True)
class MapTransform:
    """From pixel to map coordinates. The picture's top left corner is pixel (0, 0).

    >>> MapTransform(((0.5, 0, 500_000), (0, -0.5, 4_000_000)), crs=32633).apply([[10, 20]]).tolist()
    [[500005.0, 3999990.0]]
    """

    matrix: tuple[tuple[float, ...], ...]
    """Two rows of three, which multiply (x, y, 1)."""
    crs: int | None
    """The EPSG code of the map's coordinate system, if it has one."""

    def apply(self, points: np.ndarray) -> np.ndarray:
        """(n, 2) pixel coordinates as map coordinates."""
        matrix = np.array(self.matrix, float)
        return np.asarray(points, float) @ matrix[:, :2].T + matrix[:, 2]

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """(n, 2) map coordinates as pixel coordinates."""
        matrix = np.array(self.matrix, float)
        return (np.asarray(points, float) - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T
