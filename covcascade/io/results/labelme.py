"""Results as labelme rectangles."""

import json
from pathlib import Path

from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import ImageResult


class Labelme(FolderFormat):
    label_suffix = ".json"

    def write_labels(self, path: Path, result: ImageResult, image_name: str) -> None:
        shapes: list[dict[str, object]] = [
            {
                "label": result.detections.class_names[index],
                "points": [corners[:2], corners[2:]],
                "group_id": None,
                "description": f"score {score:.3f}",
                "shape_type": "rectangle",
                "flags": {},
            }
            for corners, score, index in result.objects()
        ]
        document: dict[str, object] = {
            "version": "5.5.0",
            "flags": {},
            "shapes": shapes,
            "imagePath": image_name,
            "imageData": None,
            "imageHeight": int(result.height),
            "imageWidth": int(result.width),
        }
        path.write_text(json.dumps(document), "utf-8")
