"""Square samples of cars and of background, which can be cut out at any angle."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import covcascade
from covcascade.drawing import to_display
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.overlap import pairwise_iou

SAMPLE = np.dtype(
    [("image", int), ("x", float), ("y", float), ("size", int), ("is_car", bool), ("angle", float)]
)
"""`angle` is between the car's length and the image's x axis: 0 to 90 degrees."""
_NEGATIVES_A_CAR = 4


@dataclass(frozen=True)
class Sheet:
    """Samples in one picture, each with a border of true neighbours for the derivatives."""

    pixels: np.ndarray
    regions: np.ndarray

    def describe(self, function: Callable[..., np.ndarray], features: str) -> np.ndarray:
        return function(self.pixels, self.regions, features=features, jobs=1)


def read_samples(paths: list[Path], rng: np.random.Generator) -> tuple[list[Image.Image], list[np.ndarray]]:
    """All the images, and each file's samples. A car's negatives take its image, size and angle."""
    images, parts = [], []
    for path in paths:
        labels, rows = json.loads(path.read_bytes())["annotations"], []
        for scene in covcascade.read_labels(path).scenes:
            images.append(Image.fromarray(to_display(scene.load())))
            taken = np.vstack([scene.boxes, scene.ignored])
            for label in labels:
                if label["image_id"] != scene.image_id or label["iscrowd"]:
                    continue
                box = np.cumsum(np.reshape(label["bbox"], (2, 2)), axis=0).reshape(1, 4)
                size, angle = round(float(box_sizes(box)[0])), 90 - abs(label["angle"] % 180 - 90)
                centres = rng.uniform(size, np.subtract(images[-1].size, size), (10 * _NEGATIVES_A_CAR, 2))
                clear = (
                    pairwise_iou(np.hstack([centres - size / 2, centres + size / 2]), taken).max(axis=1) < 0.1
                )
                for number, centre in enumerate([box_centres(box)[0], *centres[clear][:_NEGATIVES_A_CAR]]):
                    rows.append((len(images) - 1, *centre, size, number == 0, angle))
        parts.append(np.array(rows, SAMPLE))
    return images, parts


def cut_out(images: list[Image.Image], samples: np.ndarray, degrees: float) -> Sheet:
    """The samples as a camera turned by `degrees` would see them, at the images' own resolution."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    sides = samples["size"] + 2
    tops = np.cumsum(sides) - sides
    pixels = np.zeros((sides.sum(), sides.max(), 3), np.uint8)
    for sample, side, top in zip(samples, sides.tolist(), tops, strict=True):
        x, y = sample["x"] - (cos - sin) * side / 2, sample["y"] - (sin + cos) * side / 2
        pixels[top : top + side, :side] = images[sample["image"]].transform(
            (side, side), Image.Transform.AFFINE, (cos, -sin, x, sin, cos, y), Image.Resampling.BICUBIC
        )
    return Sheet(pixels, np.c_[np.ones_like(tops), tops + 1, sides - 1, tops + sides - 1])
