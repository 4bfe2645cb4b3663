"""YOLO11n, trained from scratch on one core and run on ONNX Runtime."""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.peers.boxes import extents
from benchmarks.peers.interface import Runner, TrainingTask
from benchmarks.peers.pixels import as_bytes
from benchmarks.peers.yolo_export import ARCHITECTURE, LONG_SIDES, export, offline_workspace
from benchmarks.peers.yolo_onnx import OnnxYolo
from covcascade.geometry.boxes import box_areas, box_centres
from covcascade.scenes import Scene

CROP = 256
BATCH = 4

Example = tuple[np.ndarray, np.ndarray]


def train(task: TrainingTask, model: Path) -> None:
    long_side = LONG_SIDES.get(task.set_name)
    cut = _whole if long_side else _crops
    with offline_workspace() as folder:
        import torch
        from ultralytics import YOLO

        yolo = YOLO(ARCHITECTURE)
        # Ultralytics picks its own thread count when it selects the device.
        yolo.add_callback("on_train_start", lambda _: torch.set_num_threads(1))
        examples = (example for scene in task.labels.scenes for example in cut(scene))
        yolo.train(
            data=str(_write_dataset(examples, folder)),
            project=str(folder),
            time=task.seconds / 3600,
            imgsz=long_side or CROP,
            batch=BATCH,
            nbs=BATCH,  # A short run needs a step after every batch, not every 64 images.
            seed=task.seed,
            device="cpu",
            workers=0,
            cache="ram",
            pretrained=False,
            amp=False,
            val=False,
            plots=False,
        )
        export(YOLO(yolo.trainer.last), task.set_name, model)


def load(model: Path) -> Runner:
    return Runner(OnnxYolo(model).detect)


def _whole(scene: Scene) -> Iterator[Example]:
    yield as_bytes(scene.load()), scene.boxes


def _crops(scene: Scene) -> Iterator[Example]:
    """Half-overlapping crops that hold an object."""
    image = as_bytes(scene.load())
    starts = [{*range(0, side - CROP, CROP // 2), max(side - CROP, 0)} for side in image.shape[:2]]
    for top, left in product(*map(sorted, starts)):
        inside = (scene.boxes - (left, top, left, top)).clip(0, CROP)
        visible = box_areas(inside) > box_areas(scene.boxes) / 2
        if visible.any():
            yield image[top : top + CROP, left : left + CROP], inside[visible]


def _write_dataset(examples: Iterator[Example], folder: Path) -> Path:
    for part in ("images", "labels"):
        (folder / part).mkdir()
    for index, (image, boxes) in enumerate(examples):
        Image.fromarray(image).save(folder / "images" / f"{index}.bmp")
        rows = np.hstack([box_centres(boxes), extents(boxes)]) / np.tile(image.shape[1::-1], 2)
        np.savetxt(folder / "labels" / f"{index}.txt", np.insert(rows.clip(0, 1), 0, 0, axis=1), "%g")
    # Ultralytics insists on a closing validation. Its result is not used, so one image will do.
    (folder / "validation.txt").write_text("./images/0.bmp\n")
    layout = {"path": str(folder), "train": "images", "val": "validation.txt", "names": ["object"]}
    description = folder / "data.yaml"
    description.write_text(json.dumps(layout))
    return description
