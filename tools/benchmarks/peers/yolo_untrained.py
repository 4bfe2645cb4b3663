"""YOLO11n's network alone, with random weights: its speed without the wait for training."""

from pathlib import Path

import numpy as np

from benchmarks.peers.interface import Runner, TrainingTask
from benchmarks.peers.pixels import as_bytes
from benchmarks.peers.yolo_export import ARCHITECTURE, export, offline_workspace
from benchmarks.peers.yolo_onnx import OnnxYolo
from covcascade.detections import Detections


def train(task: TrainingTask, model: Path) -> None:
    with offline_workspace() as folder:
        import torch
        from ultralytics import YOLO
        from ultralytics.nn.tasks import DetectionModel

        torch.manual_seed(task.seed)
        # One class, as when trained: the head's width depends on it.
        checkpoint = folder / "untrained.pt"
        torch.save({"model": DetectionModel(ARCHITECTURE, nc=1), "train_args": {}}, checkpoint)
        export(YOLO(checkpoint), task.set_name, model)


def load(model: Path) -> Runner:
    yolo = OnnxYolo(model)

    def run_network(tensor: np.ndarray) -> Detections:
        yolo.network(tensor)
        return Detections.of_boxes()

    return Runner(run_network, prepare=lambda image: yolo.tensor(as_bytes(image)))
