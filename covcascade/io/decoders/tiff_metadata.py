"""What a TIFF's tags say of the size and place of its pixels."""

import numpy as np
import tifffile
from tifffile import RESUNIT

from covcascade.io.calibration import MICROMETRES_IN, Calibration, MapTransform, stated_calibration
from covcascade.io.decoders import sem

_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "µm",
}
_USUAL_DPI = (72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400, 600, 720, 1200)
_MAX_SCANNER_DPI = 10_000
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
    stated = _resolution(tiff)
    is_imagej = "unit" in (tiff.imagej_metadata or {})
    if stated is None or _is_paper_resolution(stated, is_imagej):
        return None
    if is_imagej:
        return stated
    factor = MICROMETRES_IN[stated.unit]
    return Calibration(stated.width * factor, stated.height * factor, "µm")


def _resolution(tiff: tifffile.TiffFile) -> Calibration | None:
    """The resolution tags as they stand, be they a printer's."""
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    fractions = (page.tags.valueof(f"{axis}Resolution", (0, 0)) for axis in "XY")
    width, height = (length / count if count else 0 for count, length in fractions)
    unit = imagej.get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit, "")
    return stated_calibration(width, height, str(unit), str(imagej.get("yunit", "")))


def _is_paper_resolution(stated: Calibration, is_imagej: bool) -> bool:
    """Screens, printers and scanners have a round number of dots an inch, and calibrations don't."""
    # ImageJ keeps the inches or centimetres of a file that it opens. Any other unit was chosen.
    if is_imagej and stated.unit not in ("inch", "cm"):
        return False
    dpi = MICROMETRES_IN["inch"] / (stated.width * MICROMETRES_IN[stated.unit])
    if stated.unit != "inch" and _is_whole(dpi / 2.54, 1e-4):
        dots = round(dpi / 2.54)  # A centimetre. Some writers round, and some truncate.
        return any(abs(dots - usual / 2.54) < 1 for usual in _USUAL_DPI) or (
            dots in (1, 100) and not is_imagej
        )
    is_round = (
        round(dpi) % 10 == 0 or round(dpi) % 24 == 0 or (stated.unit == "inch" and dpi < _USUAL_DPI[-1])
    )
    return dpi <= _MAX_SCANNER_DPI and _is_whole(dpi, 0.05) and (is_round or round(dpi) in _USUAL_DPI)


def _is_whole(number: float, tolerance: float) -> bool:
    return round(number) > 0 and abs(number - round(number)) < tolerance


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
    stated = _resolution(tiff)
    if stated is None or (tiff.pages.first.resolutionunit == RESUNIT.INCH and stated.width == 1 / 72):
        return None
    if stated.unit == "cm" and stated.width <= (1e-4 if tiff.is_imagej else 1e-3):
        return Calibration(stated.width * 1e4, stated.height * 1e4, "µm")
    return stated
