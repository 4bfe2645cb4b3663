"""Ultralytics, kept off the network, and its export to ONNX."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import onnx

from benchmarks.peers.yolo_onnx import LONG_SIDE_KEY

if TYPE_CHECKING:
    from ultralytics import YOLO

ARCHITECTURE = "yolo11n.yaml"
# Chosen by hand for each set. Any other set is seen at full size, and learnt from crops.
LONG_SIDES = {"particles": 512, "cells": 320, "heads": 640, "pedestrians": 256}


@contextmanager
def offline_workspace() -> Iterator[Path]:
    """A scratch folder that also holds Ultralytics' settings. Enter it before importing Ultralytics."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(YOLO_CONFIG_DIR=folder, YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
        from ultralytics.utils import SETTINGS, USER_CONFIG_DIR

        SETTINGS.update({name: False for name, value in SETTINGS.items() if value is True})
        # It downloads a font, even offline, unless it finds one of this name.
        font = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
        shutil.copy(font, USER_CONFIG_DIR / "Arial.ttf")
        yield Path(folder)


def export(yolo: "YOLO", set_name: str, model: Path) -> None:
    network = onnx.load(yolo.export(format="onnx", dynamic=True, simplify=True, device="cpu"))
    network.metadata_props.add(key=LONG_SIDE_KEY, value=str(LONG_SIDES.get(set_name, 0)))
    model.write_bytes(network.SerializeToString())
