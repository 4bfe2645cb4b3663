"""The plugin's layers in napari: the image, the outlines over it, and the stroke that is being drawn."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from napari import Viewer

from covcascade.drawing.display import display_range, to_display
from covcascade.gui.snapshot import Snapshot
from covcascade.imaging.channels import all_channels, as_photograph

_OWN = "covcascade"
"""The key in the metadata of these layers."""
_COLORMAPS = ("magenta", "green", "cyan", "yellow", "red", "blue")


def is_own(layer: Any) -> bool:
    return _OWN in layer.metadata


class Canvas:
    """Positions are x, y as in the library, where a pixel's centre is at ½. In napari it is at 0."""

    def __init__(self, viewer: Viewer, keys: Mapping[str, Callable[[], object]]) -> None:
        self._viewer, self._keys = viewer, keys
        self._shown: Snapshot | None = None

    @property
    def is_active(self) -> bool:
        """Whether the mouse is meant for the plugin, and not for a layer of the user's."""
        active = self._viewer.layers.selection.active
        return (
            self._layer("outlines") is not None
            and self._viewer.dims.ndisplay == 2
            and (active is None or is_own(active))
        )

    def point_of(self, event: Any) -> np.ndarray:
        return np.array(event.position[-2:][::-1]) + 0.5

    def show(self, snapshot: Snapshot) -> None:
        """The frames of one file keep the view and the contrast that the user has set."""
        before, self._shown = self._shown, snapshot
        is_new_file = before is None or (before.path, before.image.shape) != (
            snapshot.path,
            snapshot.image.shape,
        )
        if before is None or before.image is not snapshot.image or self._layer("image 1") is None:
            self._show_image(snapshot, is_new_file)
        scale = np.divide(snapshot.image.shape[:2], snapshot.drawing.pixels.shape[:2])
        place = {"scale": scale, "translate": (scale - 1) / 2}
        layer = self._put("outlines", snapshot.drawing.pixels, rgb=True, interpolation2d="linear", **place)
        if not np.array_equal(layer.scale, scale):
            layer.scale, layer.translate = place.values()
        if self._layer("stroke") is None:  # Adding it during a drag would disturb that.
            style = {"ndim": 2, "edge_color": "white", "vector_style": "line"}
            self._bind_keys(self._viewer.add_vectors(**self._naming("stroke"), **style))
            self._viewer.layers.selection.active = layer
        if is_new_file:
            self.look_at(np.array([0, 0, *snapshot.image.shape[1::-1]]))

    def look_at(self, box: np.ndarray) -> None:
        """At as much of the image as the box would cover, if it lay inside."""
        if self._shown:
            frame = np.array(self._shown.image.shape[1::-1])
            sides, camera = np.minimum(box[2:] - box[:2], frame), self._viewer.scene.camera
            centre = np.clip((box[:2] + box[2:]) / 2, sides / 2, frame - sides / 2)
            camera.center = (0, *(centre[::-1] - 0.5))
            camera.zoom = 0.95 * float(np.min(self._viewer.canvas.size / sides[::-1]))

    def show_stroke(self, points: np.ndarray) -> None:
        """A line through (n, 2) points, or none."""
        places = points[:, ::-1] - 0.5
        vectors = np.stack([places[:-1], np.diff(places, axis=0)], axis=1)
        if (layer := self._layer("stroke")) is not None:
            layer.edge_width, layer.data = 2 / self._viewer.scene.camera.zoom, vectors

    def clear(self) -> None:
        self._shown = None
        for layer in filter(is_own, list(self._viewer.layers)):
            self._viewer.layers.remove(layer)

    def _show_image(self, snapshot: Snapshot, is_new_file: bool) -> None:
        planes = _planes(snapshot.image)
        earlier = [
            layer.data.shape[2:]
            for layer in self._viewer.layers
            if layer.metadata.get(_OWN, "").startswith("image")
        ]
        if earlier != [plane.shape[2:] for plane in planes]:
            self.clear()
            self._shown = snapshot
        for number, plane in enumerate(planes):
            style: dict[str, Any] = {"rgb": plane.ndim == 3}
            if planes[1:]:
                style |= {"colormap": _COLORMAPS[number % len(_COLORMAPS)], "blending": "additive"}
            layer = self._put(
                f"image {number + 1}", plane, f"channel {number + 1}" if planes[1:] else "image", **style
            )
            if plane.ndim == 2 and is_new_file and (limits := display_range(plane))[0] < limits[1]:
                layer.reset_contrast_limits_range()
                layer.contrast_limits = limits

    def _put(self, role: str, data: np.ndarray, name: str = "", **style: Any) -> Any:
        if (layer := self._layer(role)) is not None:
            layer.data = data
            return layer
        layer = self._viewer.add_image(data, **self._naming(role, name), **style)
        self._bind_keys(layer)
        return layer

    def _naming(self, role: str, name: str = "") -> dict[str, Any]:
        return {"name": name or role, "metadata": {_OWN: role}}

    def _bind_keys(self, layer: Any) -> None:
        for key, action in self._keys.items():
            layer.bind_key(key, lambda _, action=action: action())

    def _layer(self, role: str) -> Any:
        """None if there is none, as the user may delete it."""
        return next((layer for layer in self._viewer.layers if layer.metadata.get(_OWN) == role), None)


def _planes(image: np.ndarray) -> list[np.ndarray]:
    """A colour picture, or each channel."""
    channels = all_channels(image)
    if photograph := as_photograph(channels):
        channels = photograph.pixels
        if channels.shape[2] == 3:
            return [to_display(channels)]
    return list(np.moveaxis(channels, 2, 0))
