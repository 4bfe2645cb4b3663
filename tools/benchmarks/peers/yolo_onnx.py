"""An exported YOLO network on ONNX Runtime."""

from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from benchmarks.peers.boxes import around
from benchmarks.peers.pixels import as_rgb
from benchmarks.peers.suppression import suppressed
from covcascade.detections import Detections

LONG_SIDE_KEY = "long_side"
STRIDE = 32
PADDING_GREY = (114, 114, 114)
LOWEST_SCORE = 0.001
SUPPRESSION_IOU = 0.5


class OnnxYolo:
    def __init__(self, model: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
        self._long_side = int(self._session.get_modelmeta().custom_metadata_map[LONG_SIDE_KEY])

    def tensor(self, image: np.ndarray) -> np.ndarray:
        """Padded to the stride rather than to a square, which would waste the network's time."""
        zoom = self._zoom(image)
        image = as_rgb(cv2.resize(image, None, fx=zoom, fy=zoom))
        below, right = (-side % STRIDE for side in image.shape[:2])
        padded = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PADDING_GREY)
        return cv2.dnn.blobFromImage(padded, 1 / 255)

    def network(self, tensor: np.ndarray) -> np.ndarray:
        """A row for each anchor: centre x, centre y, width, height and score."""
        return self._session.run(None, {"images": tensor})[0][0].T

    def detect(self, image: np.ndarray) -> Detections:
        rows = self.network(self.tensor(image))
        rows = rows[rows[:, 4] > LOWEST_SCORE]
        return suppressed(around(rows[:, :2], rows[:, 2:4]) / self._zoom(image), rows[:, 4], SUPPRESSION_IOU)

    def _zoom(self, image: np.ndarray) -> float:
        return self._long_side / max(image.shape[:2]) if self._long_side else 1.0
