"""napari's image layers as TIFF files, which labels can name and `train` and `measure` can read."""

import filecmp
import itertools
import math
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import tifffile

from covcascade.errors import Cancelled
from covcascade.io.calibration import Calibration, stated_calibration
from covcascade.io.overwrite import check_writable
from covcascade.records import require


class Stack(NamedTuple):
    name: str
    channels: list[Any]
    """Arrays, lazy ones too, of one shape: any axes of frames, y, x and, if `is_rgb`, colour."""
    is_rgb: bool
    pixel: Calibration | None


def numbered(name: str) -> Iterator[str]:
    """The name, and then others for when it is taken."""
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


def stacks_of(layers: Sequence[Any]) -> list[Stack]:
    """A layer that is added to the one below it, and has its shape, is a further channel of that."""
    require(layers, "there is no visible image layer: open one in napari first, or open a folder")
    stacks: list[Stack] = []
    for layer in layers:
        data = layer.data[0] if layer.multiscale else layer.data
        is_alike = (
            stacks and not (layer.rgb or stacks[-1].is_rgb) and stacks[-1].channels[0].shape == data.shape
        )
        if is_alike and layer.blending == "additive":
            stacks[-1].channels.append(data)
        else:
            pixel = stated_calibration(
                abs(layer.scale[-1]), abs(layer.scale[-2]), str(layer.units[-1]), str(layer.units[-2])
            )
            stacks.append(Stack(layer.name, [data], layer.rgb, pixel))
    return stacks


def save_stacks(stacks: Sequence[Stack], folder: Path, cancel: Event) -> None:
    """One that is there already keeps its file, and so its labels. No other file is replaced."""
    check_writable(folder, folder=True)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as scratch:
        draft = Path(scratch, "draft.tif")
        for stack in stacks:
            _write(draft, stack, cancel)
            stem = re.sub(r"[^\w -]+", "_", stack.name)[:80].strip() or "image"
            paths = (folder / f"{name}.tif" for name in numbered(stem))
            filecmp.clear_cache()
            path = next(
                path for path in paths if not os.path.lexists(path) or filecmp.cmp(draft, path, False)
            )
            if not path.exists():
                draft.rename(path)


def _write(path: Path, stack: Stack, cancel: Event) -> None:
    first, plane_axes = stack.channels[0], 3 if stack.is_rgb else 2
    frames, plane = first.shape[:-plane_axes], first.shape[-plane_axes:]
    dtype = np.result_type(np.uint8, *(channel.dtype for channel in stack.channels))

    def planes() -> Iterator[np.ndarray]:
        for frame, channel in itertools.product(np.ndindex(*frames), stack.channels):
            if cancel.is_set():
                raise Cancelled
            yield np.asarray(channel[frame], dtype)

    # A fixed identifier makes equal images equal files.
    metadata: dict[str, Any] = {"axes": "TCYXS"[: 2 + plane_axes], "UUID": str(uuid.UUID(int=0))}
    if pixel := stack.pixel:
        for axis, side in (("X", pixel.width), ("Y", pixel.height)):
            metadata |= {f"PhysicalSize{axis}": side, f"PhysicalSize{axis}Unit": pixel.unit}
    tifffile.imwrite(
        path,
        planes(),
        shape=(math.prod(frames), len(stack.channels), *plane),
        dtype=dtype,
        photometric="rgb" if stack.is_rgb else "minisblack",
        ome=True,
        bigtiff=first.size * len(stack.channels) * dtype.itemsize > 2**31,
        metadata=metadata,
    )
