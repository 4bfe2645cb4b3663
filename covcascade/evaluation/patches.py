"""A model's patches, drawn on its mean object."""

import numpy as np
from PIL import Image, ImageDraw

from covcascade.detection.detector import Detector
from covcascade.drawing import PALETTE
from covcascade.imaging.mean_object import mean_object_view
from covcascade.imaging.views import View

CAPTION = "The mean object; the model's first patches; and, in orange, how many of them all cover each place."
_SIDE, _GAP, _OVERSAMPLING = 256, 6, 2


def draw_patches(detector: Detector) -> np.ndarray:
    """An 8-bit RGB picture: the mean object, then two panels for each geometry that the model uses."""
    extent = mean_object_view(detector.finder.aspect)
    scale = _SIDE * _OVERSAMPLING / max(extent.width, extent.height)
    size = np.maximum(np.rint([extent.width * scale, extent.height * scale]), _OVERSAMPLING).astype(int)
    backdrop = _as_picture(detector.mean_object, detector.color).resize(
        size.tolist(), Image.Resampling.BICUBIC
    )
    outlines: dict[str, list[list[float]]] = {}
    for group in detector.finder.chosen_patches:
        for patch in group.patches:
            points = patch_outline(group.view, patch) * scale + size / 2
            outlines.setdefault(group.view.geometry, []).append(points.ravel().tolist())
    panels = [backdrop]
    for own in outlines.values():
        panels += [_outlined(backdrop, own), _covered(backdrop, own)]
    padding = ((0, 0), (0, _GAP), (0, 0))
    spaced = [
        np.pad(np.asarray(panel.reduce(_OVERSAMPLING)), padding, constant_values=255) for panel in panels
    ]
    return np.hstack(spaced)[:, :-_GAP]


def patch_outline(view: View, patch: np.ndarray) -> np.ndarray:
    """(n, 2) points in window sizes from the centre, around a rectangle or a slice of an annulus."""
    column, row, columns, rows = patch.tolist()
    along = np.linspace(column, column + columns, 8 * columns + 1)
    return view.locate(np.r_[along, along[::-1]], np.repeat([row, row + rows], len(along)))


def _as_picture(mean_object: np.ndarray, color: str) -> Image.Image:
    channels = mean_object.astype(float)
    if color == "lab":
        from skimage.color import lab2rgb

        channels = lab2rgb((channels.clip(0, 1) - (0, 0.5, 0.5)) * (100, 256, 256))
    elif color == "gray":
        channels = channels[:, :, [0, 0, 0]]
    stretched = (channels - channels.min()) / max(np.ptp(channels), 1e-3)
    return Image.fromarray((20 + 215 * stretched).astype(np.uint8))


def _outlined(backdrop: Image.Image, outlines: list[list[float]]) -> Image.Image:
    panel = backdrop.copy()
    pen = ImageDraw.Draw(panel, "RGBA")
    # The first is drawn last, on top. Neighbours share edges, so later ones are wider.
    for number, (points, color) in reversed(list(enumerate(zip(outlines, PALETTE[:5], strict=False)))):
        pen.polygon(points, fill=(*color, 30))
        pen.line(points + points[:4], fill=color, width=3 + 2 * number, joint="curve")
    return panel


def _covered(backdrop: Image.Image, outlines: list[list[float]]) -> Image.Image:
    counts = np.zeros(backdrop.size[::-1])
    for points in outlines:
        mask = Image.new("1", backdrop.size)
        ImageDraw.Draw(mask).polygon(points, fill=1)
        counts += np.asarray(mask)
    opacity = Image.fromarray((counts * 200 / max(counts.max(), 1)).astype(np.uint8))
    return Image.composite(Image.new("RGB", backdrop.size, PALETTE[0]), backdrop, opacity)
