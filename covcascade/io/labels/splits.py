"""Choosing the training or the test part of a set that has both."""

import re
from collections.abc import Iterable
from pathlib import Path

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


def split_folder(folder: Path, split: str) -> Path | None:
    """The split's own folder, in a set that keeps train/ beside test/, or labels/train beside labels/val."""
    for parent in (folder, folder / "labels"):
        children = [child for child in parent.glob("*") if child.is_dir()]
        named = [
            child
            for child in children
            if any(child.name.lower().rstrip("0123456789") in names for names in SPLIT_NAMES.values())
        ]
        if of_split(named, "train"):
            return of_split(named, split)
    return None
