"""The images and labels that the tables share."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from covcascade.detections import Detections
from covcascade.io.results import ImageResult, write_results
from covcascade.synthetic import micrograph

SHAPES = ((64, 64), (480, 640), (1518, 2024))
_PIXELS_A_BUBBLE, _FEWEST, _FEW = 4000, 3, 20


def save_micrograph(path: Path, shape: tuple[int, int], count: int | None = None) -> ImageResult:
    """Draw one, and give its true boxes as a result that can be written in any label format."""
    image, boxes = micrograph(np.random.default_rng(2024), shape, count)
    Image.fromarray(image).save(path, compress_level=1)
    return ImageResult(path.name, path, 1, None, *shape, Detections.of_boxes(boxes))


def outlined(truth: ImageResult) -> ImageResult:
    return replace(truth, detections=replace(truth.detections, outlines=truth.detections.shapes))


def save_scene(shape: tuple[int, int]) -> ImageResult:
    """scene.png, with every box in labels.csv, and up to twenty objects in outlines.json and clicks.csv."""
    truth = save_micrograph(Path("scene.png"), shape, max(shape[0] * shape[1] // _PIXELS_A_BUBBLE, _FEWEST))
    few = truth.detections[np.random.default_rng(0).permutation(len(truth.detections))[:_FEW]]
    write_results("labels.csv", [truth])
    write_results("outlines.json", [outlined(replace(truth, detections=few))])
    clicks = (f"scene.png,{(x0 + x1) / 2:.0f},{(y0 + y1) / 2:.0f}\n" for x0, y0, x1, y1 in few.boxes)
    Path("clicks.csv").write_text("filename,x,y\n" + "".join(clicks))
    return truth
