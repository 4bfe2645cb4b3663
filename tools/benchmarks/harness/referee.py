"""Scoring detections with the script that comes with the benchmark sets."""

import json
import runpy
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.peers.boxes import as_xywh
from covcascade.detections import Detections
from covcascade.errors import InputError
from covcascade.scenes import LabelledSet


def default_referee(data_folder: Path) -> Path:
    return data_folder.resolve().parent / "score.py"


class Referee:
    """A script that defines `score(truth_path, coco_results) -> {"ap50": ..., "ap": ...}`.

    With a third argument, "outlines", it scores the results' `segmentation`, and gives the best "f1" too.
    """

    def __init__(self, script: Path) -> None:
        if not script.is_file():
            raise InputError(f"{script}: no such scoring script; name one with --referee")
        self.script = script
        self._score = runpy.run_path(str(script))["score"]

    def score(
        self, truth_path: Path, labels: LabelledSet, found: Iterable[Detections], outlines: bool = False
    ) -> dict[str, float]:
        """Judge one result for each scene of `labels`, which may be only part of the COCO file."""
        results = [
            {"image_id": scene.image_id, "bbox": box, "score": score}
            | ({"segmentation": [polygon.ravel().tolist()]} if outlines else {})
            for scene, result in zip(labels.scenes, found, strict=True)
            for box, score, polygon in zip(
                as_xywh(result.boxes).tolist(), result.scores.tolist(), result.polygons, strict=True
            )
        ]
        judged = {scene.image_id for scene in labels.scenes}
        truth = json.loads(truth_path.read_bytes())
        truth["images"] = [image for image in truth["images"] if image["id"] in judged]
        truth["annotations"] = [label for label in truth["annotations"] if label["image_id"] in judged]
        with tempfile.TemporaryDirectory() as folder:
            part = Path(folder) / truth_path.name
            part.write_text(json.dumps(truth))
            return self._score(part, results, "outlines") if outlines else self._score(part, results)
