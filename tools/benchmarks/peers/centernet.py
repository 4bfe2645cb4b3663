"""CenterNet on ImageNet's ResNet-18, fine-tuned on one core. The weights come from Hugging Face."""

import math
import time
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import timm
import torch
from torch import nn
from torch.nn import functional

from benchmarks.peers.boxes import extents, labelled_boxes
from benchmarks.peers.interface import Runner, TrainingTask
from benchmarks.peers.pixels import as_bytes, as_rgb
from benchmarks.peers.suppression import suppressed
from covcascade.detections import Detections
from covcascade.geometry.boxes import box_centres, box_sizes

BODY = "resnet18.a1_in1k"
WIDTH, STRIDE = 48, 4
OBJECT_SIZE, CROP, BATCH = 32, 160, 8
BODY_RATE, HEAD_RATE, WARM_UP_STEPS = 1e-3, 4e-3, 20
ON_OBJECTS = 0.7
"""The part of the crops that are placed on an object."""
LOWEST_SCORE, SAME_IOU = 0.02, 0.6

torch.set_num_threads(1)


class Example(NamedTuple):
    image: np.ndarray
    boxes: np.ndarray
    ignored: np.ndarray


class CenterNet(nn.Module):
    """At each cell: the log odds of a centre, the offset to it in cells, and the log sides of its box."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.body = timm.create_model(BODY, pretrained, features_only=True, out_indices=(1, 2, 3))
        self.laterals = nn.ModuleList(nn.Conv2d(each, WIDTH, 1) for each in self.body.feature_info.channels())
        self.head = nn.Sequential(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.BatchNorm2d(WIDTH), nn.ReLU(), nn.Conv2d(WIDTH, 5, 1)
        )
        self.head[-1].bias.data[:] = torch.tensor([-3.0, 0, 0, 0, 0])
        self.to(memory_format=torch.channels_last)

    def forward(self, images: np.ndarray) -> torch.Tensor:
        pixels = (torch.from_numpy(images).permute(0, 3, 1, 2).float() - 114) / 58
        with torch.autocast("cpu", torch.bfloat16):
            *finer, top = (layer(each) for layer, each in zip(self.laterals, self.body(pixels), strict=True))
            for each in reversed(finer):
                top = each + functional.interpolate(top, each.shape[2:])
            return self.head(top).float()


def train(task: TrainingTask, model: Path) -> None:
    torch.manual_seed(task.seed)
    random, network = np.random.default_rng(task.seed), CenterNet(pretrained=True)
    scale = OBJECT_SIZE / float(np.median(box_sizes(labelled_boxes(task.labels))))
    examples = [
        Example(_resized(_colour_bytes(scene.load()), scale), scene.boxes * scale, scene.ignored * scale)
        for scene in task.labels.scenes
    ]
    head = [*network.laterals.parameters(), *network.head.parameters()]
    optimiser = torch.optim.AdamW([{"params": network.body.parameters()}, {"params": head}], fused=True)
    start = time.process_time()
    for step in count(1):
        spent = (time.process_time() - start) / task.seconds
        if spent >= 1:
            break
        for group, rate in zip(optimiser.param_groups, (BODY_RATE, HEAD_RATE), strict=True):
            group["lr"] = rate * min(step / WARM_UP_STEPS, 1) * (1 + math.cos(math.pi * spent)) / 2
        crops = [_crop(examples[number], random) for number in random.integers(len(examples), size=BATCH)]
        targets = torch.from_numpy(np.stack([_targets(crop) for crop in crops]))
        optimiser.zero_grad()
        _loss(network(np.stack([crop.image for crop in crops])), targets).backward()
        optimiser.step()
    torch.save({"scale": scale, "weights": network.state_dict()}, model)


def load(model: Path) -> Runner:
    stored, network = torch.load(model), CenterNet(pretrained=False).eval()
    network.load_state_dict(stored["weights"])

    @torch.inference_mode()
    def detect(image: np.ndarray) -> Detections:
        outputs = network(_resized(image, stored["scale"])[None])[0]
        heat = outputs[:1].sigmoid()
        is_peak = (heat == functional.max_pool2d(heat, 3, 1, 1)) & (heat > LOWEST_SCORE)
        rows, columns = is_peak[0].numpy().nonzero()
        values = outputs.numpy()[:, rows, columns].T.astype(float)
        centres = (np.c_[columns, rows] + 0.5 + values[:, 1:3]) * STRIDE
        halves = OBJECT_SIZE * np.exp(values[:, 3:]) / 2
        boxes = np.c_[centres - halves, centres + halves] / stored["scale"]
        return suppressed(boxes.clip(0, np.tile(image.shape[1::-1], 2)), values[:, 0], SAME_IOU)

    return Runner(detect, prepare=_colour_bytes)


def _colour_bytes(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(as_rgb(as_bytes(image)))


def _resized(image: np.ndarray, scale: float) -> np.ndarray:
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)


def _crop(example: Example, random: np.random.Generator) -> Example:
    """Rescaled, perhaps mirrored, and in another light."""
    centre = random.uniform(0, example.image.shape[1::-1])
    if len(example.boxes) and random.random() < ON_OBJECTS:
        centre = random.choice(box_centres(example.boxes)) + random.uniform(-0.4, 0.4, 2) * CROP
    gains = np.exp(random.uniform(-0.25, 0.25)) * np.array([random.choice([-1, 1]), 1])
    shift = CROP / 2 - gains * centre
    # OpenCV has whole numbers at the pixels' centres.
    image = cv2.warpAffine(example.image, np.c_[np.diag(gains), shift + (gains - 1) / 2], (CROP, CROP))
    image = (image - 114.0) * random.uniform(0.7, 1.3) + 114 + random.normal(0, 15) + random.normal(0, 5, 3)
    boxes, ignored = (
        np.sort(each.reshape(-1, 2, 2) * gains + shift, axis=1).reshape(-1, 4) for each in example[1:]
    )
    return Example(image.astype(np.float32), boxes, ignored)


def _targets(crop: Example) -> np.ndarray:
    """Planes: heat, the four box outputs, their weight, and whether the cell may be a negative."""
    side = CROP // STRIDE
    planes, cells = np.zeros((7, side, side), np.float32), np.indices((side, side))[::-1] + 0.5
    planes[6] = 1
    for left, top, right, bottom in (crop.ignored / STRIDE).clip(0, side).round().astype(int):
        planes[6, top:bottom, left:right] = 0
    centres = box_centres(crop.boxes) / STRIDE
    inside = ((centres >= 0) & (centres < side)).all(axis=1)
    for centre, sides in zip(centres[inside], extents(crop.boxes[inside]), strict=True):
        offsets, spread = centre[:, None, None] - cells, np.maximum(sides / STRIDE / 7, 0.6)
        bump = np.exp(-((offsets / spread[:, None, None]) ** 2).sum(axis=0) / 2)
        bump /= bump.max()
        own = (bump > planes[0]) & (bump > 0.3)
        planes[1:3, own], planes[3:5, own] = offsets[:, own], np.log(sides / OBJECT_SIZE)[:, None]
        planes[5, own] = bump[own] / bump[own].sum()
        planes[0] = np.maximum(planes[0], bump)
    return planes


def _loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """CenterNet's focal loss on the heat, and the absolute error of the boxes."""
    logits, heat = outputs[:, 0], targets[:, 0]
    belief, is_centre = logits.sigmoid(), heat == 1
    missed = functional.softplus(-logits) * (1 - belief) ** 2
    false = functional.softplus(logits) * belief**2 * (1 - heat) ** 4 * targets[:, 6]
    errors = (outputs[:, 1:] - targets[:, 1:5]).abs() * torch.tensor([0.3, 0.3, 1.5, 1.5])[:, None, None]
    total = torch.where(is_centre, missed, false).sum() + (errors.sum(dim=1) * targets[:, 5]).sum()
    return total / is_centre.sum().clamp(min=BATCH)
