"""OpenCV's ready-made people detector. Only the sizes and the box's shape come from the labels."""

from dataclasses import replace
from pathlib import Path

import cv2

from benchmarks.peers import boxes, hog_svm
from benchmarks.peers.hog_scan import HogScan
from benchmarks.peers.interface import TrainingTask
from benchmarks.peers.search import best_settings

WINDOW = (64, 128)
CELL = 8
PERSON_HEIGHTS = (88, 96, 104)

load = hog_svm.load


def train(task: TrainingTask, model: Path) -> None:
    aspect = boxes.median_aspect(task.labels)
    weights = tuple(cv2.HOGDescriptor.getDefaultPeopleDetector().ravel().tolist())
    scan = HogScan(WINDOW, CELL, 0, aspect, boxes.size_range(task.labels), weights)
    grid = [replace(scan, object_size=height * aspect**0.5) for height in PERSON_HEIGHTS]
    best_settings(grid, task, image_count=60).save(model)
