"""What a TIFF's tags say of the size and place of its pixels."""

import math

import numpy as np
import tifffile
from tifffile import RESUNIT

from covcascade.io.calibration import Calibration, MapTransform, stated_calibration
from covcascade.io.decoders import sem

_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "µm",
}
_MAX_PAPER_DPI = 10_000
_USER_DEFINED = 32767
_PIXEL_IS_POINT = 2
_GEOGRAPHIC = 2
_WEB_MERCATOR = 3857
_UTM_ZONES = {*range(32601, 32661), *range(32701, 32761), *range(25828, 25839), *range(26901, 26924)}
_EARTH_RADIUS = 6_378_137
_ECCENTRICITY_SQUARED = 0.00669438
_MAP_UNITS = {9001: "m", 9002: "ft", 9003: "ft"}  # EPSG codes. The two feet differ by two in a million.


def calibration(tiff: tifffile.TiffFile) -> Calibration | None:
    """From the most specific source that the file has."""
    sources = (sem.calibration, _from_lsm, _from_map, _from_resolution)
    return next(filter(None, (source(tiff) for source in sources)), None)


def _from_lsm(tiff: tifffile.TiffFile) -> Calibration | None:
    metres = tiff.lsm_metadata or {}
    return stated_calibration(metres.get("VoxelSizeX", 0) * 1e6, metres.get("VoxelSizeY", 0) * 1e6, "µm")


def _from_map(tiff: tifffile.TiffFile) -> Calibration | None:
    """The pixel's size on the ground, at the picture's centre."""
    transform, keys, page = map_transform(tiff), tiff.geotiff_metadata or {}, tiff.pages.first
    if transform is None:
        return None
    steps, code = np.array(transform.matrix)[:, :2], transform.crs or 0
    north = transform.apply(np.array([page.imagewidth, page.imagelength]) / 2)[1]
    unit = _MAP_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 0), "m" if code in _UTM_ZONES else "")
    if keys.get("GTModelTypeGeoKey") == _GEOGRAPHIC:
        steps, unit = _ground_metres(np.radians(steps), np.radians(north)), "m"
    elif code == _WEB_MERCATOR:
        latitude = np.arctan(np.sinh(np.clip(north / _EARTH_RADIUS, -10, 10)))
        steps, unit = _ground_metres(steps / _EARTH_RADIUS * [[1], [np.cos(latitude)]], latitude), "m"
    width, height = np.linalg.norm(steps, axis=0)
    return stated_calibration(width, height, unit)


def _ground_metres(radians: np.ndarray, latitude: float) -> np.ndarray:
    """Rows of small steps in longitude and latitude, on the WGS 84 ellipsoid."""
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    radii = np.array([[np.cos(latitude)], [(1 - _ECCENTRICITY_SQUARED) / squeeze]])
    return radians * radii * _EARTH_RADIUS / np.sqrt(squeeze)


def _from_resolution(tiff: tifffile.TiffFile) -> Calibration | None:
    stated = resolution(tiff)
    if stated is None or stated.micrometres is None:
        return stated
    if stated.unit != "inch" and "unit" in (tiff.imagej_metadata or {}):
        return stated
    if _is_paper_resolution(25_400 / stated.micrometres, stated.unit):
        return None
    factor = stated.micrometres / math.sqrt(stated.width * stated.height)
    return Calibration(stated.width * factor, stated.height * factor, "µm")


def resolution(tiff: tifffile.TiffFile) -> Calibration | None:
    """The resolution tags as they stand, be they a printer's."""
    page = tiff.pages.first
    fractions = (page.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "XY")
    width, height = (length / count if count else 0 for count, length in fractions)
    unit = (tiff.imagej_metadata or {}).get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit, "")
    return stated_calibration(width, height, str(unit))


def _is_paper_resolution(dpi: float, unit: str) -> bool:
    """Screens, printers and scanners have a round number of dots an inch, and calibrations don't."""
    per_centimetre = dpi / 2.54
    is_whole_metric = unit == "cm" and abs(per_centimetre - round(per_centimetre)) < 1e-6
    if is_whole_metric and round(per_centimetre) in (1, 100):
        return True
    tolerance = 2.54 if is_whole_metric and per_centimetre < 500 else 0.05  # Writers round or truncate.
    steps = (24, 25) if tolerance > 1 else (24, 25, 10)
    is_round = any(abs(dpi - step * round(dpi / step)) < tolerance for step in steps)
    return dpi <= _MAX_PAPER_DPI and (is_round or abs(dpi - 1) < 0.05)


def map_transform(tiff: tifffile.TiffFile) -> MapTransform | None:
    tags, keys = tiff.pages.first.tags, tiff.geotiff_metadata or {}
    scale, tie = tags.valueof("ModelPixelScaleTag"), tags.valueof("ModelTiepointTag")
    if (full := tags.valueof("ModelTransformationTag")) is not None:
        matrix = np.reshape(full, (4, 4))[:2, [0, 1, 3]].astype(float)
    elif scale is not None and tie is not None:
        matrix = np.array([[scale[0], 0, tie[3]], [0, -scale[1], tie[4]]], float)
        matrix[:, 2] -= matrix[:, :2] @ tie[:2]
    else:
        return None
    if keys.get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT:
        matrix[:, 2] -= matrix[:, :2] @ (0.5, 0.5)
    if not np.isfinite(matrix).all() or np.linalg.det(matrix[:, :2]) == 0:
        return None
    is_geographic = keys.get("GTModelTypeGeoKey") == _GEOGRAPHIC
    code = int(keys.get("GeographicTypeGeoKey" if is_geographic else "ProjectedCSTypeGeoKey", _USER_DEFINED))
    return MapTransform(tuple(map(tuple, matrix.tolist())), None if code == _USER_DEFINED else code)


def imagej_calibration(tiff: tifffile.TiffFile) -> Calibration | None:
    """What ImageJ measures in: any resolution but 72 dots an inch, and µm for very small centimetres."""
    stated = resolution(tiff)
    if stated is None or (tiff.pages.first.resolutionunit == RESUNIT.INCH and stated.width == 1 / 72):
        return None
    if stated.unit == "cm" and stated.width <= (1e-4 if tiff.is_imagej else 1e-3):
        return Calibration(stated.width * 1e4, stated.height * 1e4, "µm")
    return stated
