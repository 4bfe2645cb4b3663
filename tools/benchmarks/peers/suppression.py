"""Greedy non-maximum suppression, by OpenCV."""

import cv2
import numpy as np

from benchmarks.peers.boxes import as_xywh
from benchmarks.peers.interface import scored
from covcascade.detections import Detections


def suppressed(boxes: np.ndarray, scores: np.ndarray, iou: float) -> Detections:
    # OpenCV drops scores that are not positive.
    lifted = scores - scores.min(initial=0) + 1
    kept = np.array(cv2.dnn.NMSBoxes(as_xywh(boxes), lifted, 0, iou), np.intp)
    return scored(boxes[kept], scores[kept])
