"""Greedy non-maximum suppression, by OpenCV."""

import cv2
import numpy as np

from benchmarks.peers.boxes import as_xywh
from benchmarks.peers.interface import Found


def suppressed(boxes: np.ndarray, scores: np.ndarray, iou: float) -> Found:
    # OpenCV drops scores that are not positive.
    lifted = scores - scores.min(initial=0) + 1
    kept = np.array(cv2.dnn.NMSBoxes(as_xywh(boxes), lifted, 0, iou), np.intp)
    return Found(boxes[kept], scores[kept])
