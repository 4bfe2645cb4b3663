"""HOG and a linear SVM with mined negatives (Dalal and Triggs, 2005)."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from sklearn.svm import LinearSVC

from benchmarks.peers import boxes
from benchmarks.peers.hog_scan import HogScan, Level, halved_towards
from benchmarks.peers.interface import Runner, TrainingTask
from benchmarks.peers.pixels import as_bytes
from covcascade.geometry.boxes import box_centres, box_sizes
from covcascade.geometry.overlap import pairwise_iou
from covcascade.scenes import LabelledSet, Scene

NEGATIVES_A_ROUND = 8000
MINING_ROUNDS = 2
SVM_C = 0.01
NEGATIVE_IOU = 0.45  # Near misses as negatives teach the SVM to centre its boxes.


def train(task: TrainingTask, model: Path) -> None:
    random = np.random.default_rng(task.seed)
    scenes = task.labels.scenes
    scan = _untrained(task.labels)
    positives = [features for scene in scenes for features in _positives(scan, scene)]
    negatives: list[np.ndarray] = []
    quota = math.ceil(NEGATIVES_A_ROUND / len(scenes))
    for _ in range(1 + MINING_ROUNDS):
        negatives += [features for scene in scenes for features in _negatives(scan, scene, quota, random)]
        scan = replace(scan, weights=_fit(np.vstack(positives), np.vstack(negatives), task.seed))
    scan.save(model)


def load(model: Path) -> Runner:
    return Runner(HogScan.load(model).detect)


def _untrained(labels: LabelledSet) -> HogScan:
    window, cell, object_size = ((48, 96), 8, 42) if boxes.are_tall(labels) else ((32, 32), 4, 22)
    return HogScan(window, cell, object_size, boxes.median_aspect(labels), boxes.size_range(labels))


def _positives(scan: HogScan, scene: Scene) -> Iterator[np.ndarray]:
    image = as_bytes(scene.load())
    # A spare cell all round gives the window's edge true gradients.
    framed = np.add(scan.window, 2 * scan.cell)
    for centre, size in zip(box_centres(scene.boxes), box_sizes(scene.boxes), strict=True):
        extent = np.round(framed * size / scan.object_size).astype(int)
        shift = np.column_stack([np.eye(2), np.round(extent / 2 - centre)])
        crop = cv2.warpAffine(image, shift, extent, borderMode=cv2.BORDER_REFLECT_101)
        crop = cv2.resize(halved_towards(crop, framed), framed)
        for view in (crop, cv2.flip(crop, 1)):
            yield scan.features(view, np.array([scan.stride]))


def _negatives(scan: HogScan, scene: Scene, quota: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Random background windows before the first fit, and the best-scoring ones after it."""
    candidates = []
    for level in scan.pyramid(as_bytes(scene.load())):
        corners, ranks = scan.hits(level) if scan.weights else _random_windows(scan, level, quota, random)
        clear = _is_background(scan.boxes(level, corners), scene)
        candidates.append((level, corners[clear], ranks[clear]))
    best = sorted((rank for _, _, ranks in candidates for rank in ranks), reverse=True)[:quota]
    for level, corners, ranks in candidates:
        chosen = corners[ranks >= min(best, default=np.inf)][:quota]
        if len(chosen):
            yield scan.features(level.pixels, chosen)


def _random_windows(
    scan: HogScan, level: Level, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    padding = np.array(scan.padding)
    last = np.subtract(level.pixels.shape[1::-1], scan.window) + padding
    return random.integers(-padding, last, (count, 2), endpoint=True), random.random(count)


def _is_background(candidates: np.ndarray, scene: Scene) -> np.ndarray:
    return (pairwise_iou(candidates, np.vstack([scene.boxes, scene.ignored])) < NEGATIVE_IOU).all(axis=1)


def _fit(positives: np.ndarray, negatives: np.ndarray, seed: int) -> tuple[float, ...]:
    is_object = np.repeat([True, False], [len(positives), len(negatives)])
    # Scaling the intercept keeps so small a C from pulling it to zero.
    svm = LinearSVC(C=SVM_C, intercept_scaling=10, random_state=seed).fit(
        np.vstack([positives, negatives]), is_object
    )
    return (*svm.coef_[0].tolist(), float(svm.intercept_[0]))
