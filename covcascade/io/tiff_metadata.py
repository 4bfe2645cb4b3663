"""What a TIFF's tags say of the size and place of its pixels."""

import math
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import RESUNIT

from covcascade.io.calibration import Calibration, MapTransform, stated_calibration

_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "µm",
}
_MAX_PAPER_DPI = 10_000
_USER_DEFINED = 32767
_PIXEL_IS_POINT = 2
_MAP_UNITS = {9001: "m", 9002: "ft", 9003: "ft"}  # EPSG codes. The two feet differ by two in a million.


def calibration(tiff: tifffile.TiffFile) -> Calibration | None:
    """From the most specific source that the file has."""
    sources = (_from_ome, _from_fei, _from_zeiss, _from_map, _from_resolution)
    return next(filter(None, (source(tiff) for source in sources)), None)


def _from_ome(tiff: tifffile.TiffFile) -> Calibration | None:
    pixels = ElementTree.fromstring(tiff.ome_metadata or "<OME/>").find(".//{*}Pixels")
    if pixels is None:
        return None
    across, down = (
        stated_calibration(
            float(pixels.get(f"PhysicalSize{axis}", 0)), None, pixels.get(f"PhysicalSize{axis}Unit", "µm")
        )
        for axis in "XY"
    )
    if across and down and across.micrometres and down.micrometres:
        return Calibration(across.width, across.width * down.micrometres / across.micrometres, across.unit)
    return across


def _from_fei(tiff: tifffile.TiffFile) -> Calibration | None:
    scan = (tiff.fei_metadata or {}).get("Scan", {})
    return stated_calibration(scan.get("PixelWidth", 0) * 1e9, scan.get("PixelHeight", 0) * 1e9, "nm")


def _from_zeiss(tiff: tifffile.TiffFile) -> Calibration | None:
    # `ap_pixel_size` is that of the microscope's screen, whatever the size of the stored picture.
    _, size, unit = (tiff.sem_metadata or {}).get("ap_image_pixel_size", ("", 0, ""))
    return stated_calibration(size, size, unit)


def _from_map(tiff: tifffile.TiffFile) -> Calibration | None:
    transform = map_transform(tiff)
    if transform is None:
        return None
    width, height = np.linalg.norm(transform.matrix, axis=0)[:2]
    unit = _MAP_UNITS.get((tiff.geotiff_metadata or {}).get("ProjLinearUnitsGeoKey", 0), "")
    return stated_calibration(width, height, unit)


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
    code = int(keys.get("ProjectedCSTypeGeoKey") or keys.get("GeographicTypeGeoKey") or _USER_DEFINED)
    return MapTransform(tuple(map(tuple, matrix.tolist())), None if code == _USER_DEFINED else code)
