"""Results as a YOLO set: images/, labels/ and data.yaml."""

import json
from pathlib import Path

import numpy as np

from covcascade.errors import InputError
from covcascade.io.files import list_files
from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import ImageResult


class Yolo(FolderFormat):
    label_suffix = ".txt"
    image_folder, label_folder = "images", "labels"

    def write_labels(self, path: Path, result: ImageResult, image_name: str) -> None:
        with path.open("w", encoding="utf-8") as file:
            for corners, _, index in result.objects():
                shares = np.reshape(corners, (2, 2)) / (result.width, result.height)
                values = _centre_and_size(shares)
                if values.min() < 0 or values.max() > 1:  # Ultralytics would drop the whole image.
                    values = _centre_and_size(shares.clip(0, 1))
                file.write(" ".join([str(index), *(f"{value:.8f}" for value in values)]) + "\n")

    def finish(self, draft: Path, output: Path, class_names: tuple[str, ...]) -> None:
        # A JSON list is also YAML, and quotes names such as `no`.
        names = json.dumps(class_names, ensure_ascii=False)
        config = f"train: images\nval: images\nnc: {len(class_names)}\nnames: {names}\n"
        earlier = output / "data.yaml"
        if (
            earlier.is_file()
            and earlier.read_text("utf-8", "replace") != config
            and (output / "labels").is_dir()
        ):
            for path in list_files(output / "labels", {".txt"}):
                if path.name != "classes.txt" and not (draft / path.relative_to(output)).exists():
                    raise InputError(f"{output}: it holds labels with other classes: choose another folder")
        (draft / "data.yaml").write_text(config, "utf-8")
        (draft / "labels").mkdir(exist_ok=True)
        (draft / "labels" / "classes.txt").write_text("".join(f"{name}\n" for name in class_names), "utf-8")


def _centre_and_size(corners: np.ndarray) -> np.ndarray:
    return np.concatenate([corners.mean(axis=0), corners[1] - corners[0]])
