"""Telling which format a file or folder is in."""

from pathlib import Path

from covcascade.io.documents import read_json
from covcascade.io.files import reading
from covcascade.io.labels import coco, crops
from covcascade.scenes import LabelledSet


def read_labels(path: str | Path, split: str = "train", check_images: bool = True) -> LabelledSet:
    """Read a label file or a folder of labels."""
    path = Path(path)
    with reading(path, "labels"):
        if path.is_dir():
            return crops.read_crops(path, *crops.crop_folders(path))
        document = read_json(path, coco.Document | list[coco.Result])
        if isinstance(document, list):
            return coco.read_coco_results(path, document)
        return coco.read_coco(path, document)
