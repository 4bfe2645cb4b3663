"""StarDist's 2-D network, trained from scratch on one core, with the thresholds that its own search picks."""

import json
import math
import time
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from csbdeep.utils import normalize
from stardist.models import Config2D, StarDist2D

from benchmarks.peers.boxes import labelled_boxes
from benchmarks.peers.interface import Runner, TrainingTask, scored
from benchmarks.peers.pixels import as_rgb
from benchmarks.peers.sampling import spread
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_sizes
from covcascade.geometry.outlines import Outlines
from covcascade.scenes import Scene

RAYS = 32
GRID = 2
PATCH = 96
BATCH = 4
LEARNING_RATE = 1e-3
WARM_UP_STEPS = 20
TUNING_IMAGES = 16
LOWEST_PROBABILITY = 0.2
"""Of what is ranked for AP."""

tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)


class _Budget(keras.callbacks.Callback):
    """Lowers the learning rate along a cosine over so many CPU seconds, and then stops the training."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds, self._start = seconds, 0.0

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        if batch == 0:  # The first step compiles the network.
            self._start = time.process_time()
        spent = (time.process_time() - self._start) / self._seconds
        warmth = min((batch + 1) / WARM_UP_STEPS, 1)
        self.model.optimizer.learning_rate = LEARNING_RATE * warmth * (1 + math.cos(math.pi * spent)) / 2
        self.model.stop_training = spent >= 1


def train(task: TrainingTask, model: Path) -> None:
    keras.utils.set_random_seed(task.seed)
    scenes = task.labels.scenes
    channels = 3 if any(scene.load().ndim == 3 for scene in scenes) else 1
    examples = {scene: _example(scene, channels) for scene in scenes}
    images, masks = zip(*examples.values(), strict=True)
    network = _network(channels)
    # Its defaults suit 40,000 steps. In a few hundred, the rays would not grow from 0 to an object's radius.
    radius = np.median(box_sizes(labelled_boxes(task.labels))) / 2
    network.keras_model.get_layer("dist").bias.assign(np.full(RAYS, radius, np.float32))
    network.prepare_for_training()
    network.callbacks.append(_Budget(task.seconds))
    network.train(
        images,
        masks,
        validation_data=(images[:1], masks[:1]),  # It insists on some. No choice depends on them.
        augmenter=partial(_augmented, np.random.default_rng(task.seed)),
        epochs=1,
        steps_per_epoch=10**7,
    )
    images, masks = zip(*map(examples.get, spread(scenes, TUNING_IMAGES)), strict=True)
    thresholds = network.optimize_thresholds(images, [mask.clip(0) for mask in masks])
    with model.open("wb") as file:
        np.savez(file, *network.keras_model.get_weights(), settings=json.dumps([channels, thresholds]))


def load(model: Path) -> Runner:
    with np.load(model) as stored:
        channels, thresholds = json.loads(stored["settings"].item())
        network = _network(channels)
        network.keras_model.set_weights([stored[f"arr_{number}"] for number in range(len(stored) - 1)])

    def detect(image: np.ndarray, probability: float) -> Detections:
        _, found = network.predict_instances(
            image, prob_thresh=probability, nms_thresh=thresholds["nms"], return_labels=False
        )
        # StarDist gives rows and columns, with whole numbers at the pixels' centres.
        outlines = Outlines.of(found["coord"].transpose(0, 2, 1)[..., ::-1] + 0.5)
        return scored(outlines.boxes, found["prob"], outlines)

    return Runner(
        partial(detect, probability=min(LOWEST_PROBABILITY, thresholds["prob"])),
        prepare=partial(_normalised, channels=channels),
        outline=partial(detect, probability=thresholds["prob"]),
    )


def _network(channels: int) -> StarDist2D:
    config = Config2D(
        n_rays=RAYS,
        grid=(GRID, GRID),
        n_channel_in=channels,
        train_patch_size=(PATCH, PATCH),
        train_batch_size=BATCH,
        train_tensorboard=False,
        train_reduce_lr=None,
    )
    return StarDist2D(config, basedir=None)


def _normalised(image: np.ndarray, channels: int) -> np.ndarray:
    planes = as_rgb(image) if channels == 3 else np.atleast_3d(image).mean(axis=2, keepdims=True)
    return normalize(planes, 1, 99.8, axis=(0, 1))


def _example(scene: Scene, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """An image and its label image, at least a patch in size. StarDist has no loss where a label is -1."""
    image = _normalised(scene.load(), channels)
    mask = scene.objects.to_mask(image.shape)
    mask[(Detections.of_boxes(scene.ignored).to_mask(image.shape) > 0) & (mask == 0)] = -1
    margins = [(0, max(PATCH - side, 0)) for side in mask.shape]
    return np.pad(image, [*margins, (0, 0)]), np.pad(mask, margins, constant_values=-1)


def _augmented(
    random: np.random.Generator, image: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    turns, step = random.integers(4), random.choice([-1, 1])
    image, mask = (np.rot90(each, turns)[::step] for each in (image, mask))
    return image * random.uniform(0.6, 2) + random.uniform(-0.2, 0.2), mask
