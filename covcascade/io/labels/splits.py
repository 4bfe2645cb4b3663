"""Choosing the training or the test part of a set that has both."""

import re
from collections.abc import Iterable
from pathlib import Path

from covcascade.io.files import LABEL_SUFFIXES
from covcascade.io.labels.request import Request
from covcascade.io.ledger import outputs_in

SPLIT_NAMES = {
    "train": ("train", "training", "trainval"),
    "test": ("test", "testing", "val", "valid", "validation"),
}


def of_split(paths: Iterable[Path], split: str) -> Path | None:
    """The one file or folder that is named for the split, such as instances_val2017.json for "test"."""
    words = {path: re.findall("[a-z]+", path.stem.lower()) for path in paths}
    for name in SPLIT_NAMES[split] + SPLIT_NAMES["train"]:
        named = [path for path in words if name in words[path]]
        if named:
            return named[0] if len(named) == 1 else None
    return None


def split_folders(request: Request) -> list[Path]:
    """Where a set keeps train/ beside test/, or labels/train beside labels/val: the split's folders.

    The best comes first. The others stand in for it where it has no labels, as a test split often has none.
    """
    folder = request.source
    for parent in (folder, folder / "labels", folder / "labelTxt"):
        named = [
            child
            for child in parent.glob("*")
            if child.is_dir()
            and any(child.name.lower().rstrip("0123456789") in names for names in SPLIT_NAMES.values())
        ]
        if named and not request.with_outputs:
            outputs = outputs_in(folder, LABEL_SUFFIXES)
            named = [child for child in named if child not in outputs]
        if of_split(named, "train"):
            ranked = []
            while best := of_split(named, request.split):
                ranked.append(best)
                named.remove(best)
            return ranked
    return []
