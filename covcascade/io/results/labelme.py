"""Results as labelme shapes."""

import io
from pathlib import Path

import msgspec

from covcascade.io.results.copies import is_plain, save_view
from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import ImageResult, encoded, json_text, pairs

_SPECIAL_LABELS = ("__ignore__", "_background_")


class Labelme(FolderFormat):
    label_suffix = ".json"
    is_for_photographs = True

    def opens(self, picture: Path) -> bool:
        return is_plain(picture)

    def write_labels(self, path: Path, result: ImageResult, picture: Path) -> None:
        names = result.detections.class_names
        labels = list(map(json_text, names))
        shapes = (
            {
                "label": labels[index],
                "points": pairs(point or outline or box),
                "group_id": None,
                "description": f"score {score:.3f}",
                "shape_type": "point" if point else "polygon" if outline else "rectangle",
                "flags": {"ignore": False} if names[index] in _SPECIAL_LABELS else {},
            }
            for box, score, index, outline, point in result.rows()
        )
        view = io.BytesIO()
        if not is_plain(picture):  # labelme shows what is embedded, and training reads the file.
            save_view(view, picture)
        document: dict[str, object] = {
            "version": "5.5.0",
            "flags": {},
            "shapes": encoded(shapes),
            "imagePath": json_text(picture.name),
            "imageData": view.getvalue() or None,
            "imageHeight": int(result.height),
            "imageWidth": int(result.width),
        }
        path.write_bytes(msgspec.json.encode(document))
