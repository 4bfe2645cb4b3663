"""The peers, and where each one applies."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import cast

from benchmarks.peers.boxes import are_square, are_tall, have_outlines
from benchmarks.peers.interface import PeerModule
from covcascade.scenes import LabelledSet


@dataclass(frozen=True)
class Peer:
    title: str
    module_name: str
    requires: tuple[str, ...] = ()
    suits: Callable[[LabelledSet], bool] = lambda _: True
    speed_only: bool = False

    def missing_packages(self) -> list[str]:
        return [name for name in self.requires if find_spec(name) is None]

    def module(self) -> PeerModule:
        return cast(PeerModule, importlib.import_module(f"benchmarks.peers.{self.module_name}"))


_YOLO_PACKAGES = ("ultralytics", "onnx", "onnxslim", "onnxruntime")

PEERS = {
    "hog": Peer("HOG + SVM", "hog_svm"),
    "hough": Peer("Hough circles", "hough", suits=are_square),
    "people": Peer("OpenCV people", "opencv_people", suits=are_tall),
    "dlib": Peer("dlib", "dlib_fhog", ("dlib",)),
    "stardist": Peer("StarDist", "stardist_2d", ("stardist", "tensorflow"), suits=have_outlines),
    "centernet": Peer("CenterNet, pretrained", "centernet", ("torch", "timm")),
    "yolo": Peer("YOLO11n", "yolo", _YOLO_PACKAGES),
    "yolo-speed": Peer("YOLO11n network, untrained", "yolo_untrained", _YOLO_PACKAGES, speed_only=True),
}
