"""Reading a label file or folder, whatever its format."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.files import LABEL_SUFFIXES, files_in, reading
from covcascade.io.labels.label_file import FORMATS, read_file
from covcascade.io.labels.label_folder import read_folder
from covcascade.io.labels.request import Request
from covcascade.io.ledger import outputs_in
from covcascade.scenes import LabelledSet


def read_labels(path: str | Path, split: str = "train", check_images: bool = True) -> LabelledSet:
    """Read a label file or folder in any format of docs/formats.md. Pixels are read when a scene is loaded.

    `split` is "train" or "test", and matters only where `path` holds both, as a data.yaml does.
    Without `check_images`, a missing image fails only when its scene is loaded.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "set.csv").write_text("file,x,y,radius,class\\na.png,30,40,10,cell")
    ...     labelled = read_labels(Path(folder, "set.csv"), check_images=False)
    >>> objects = labelled.scenes[0].objects
    >>> labelled.class_names, objects.boxes.tolist(), objects.outlines.areas.round().tolist()
    (('cell',), [[20.0, 30.0, 40.0, 50.0]], [314.0])
    """
    labelled = _read(Request(Path(path), split))
    if check_images:
        _check_images(Path(path), labelled)
    return labelled


def read_image_names(path: str | Path) -> LabelledSet:
    """The images of a label file's test split, to be searched. Its shapes may be absent or unsound."""
    return _read(Request(Path(path), "test", with_shapes=False))


def _read(request: Request) -> LabelledSet:
    folder = request.source
    with reading(folder, "labels"):
        folder.stat()
        if not folder.is_dir():
            return read_file(request)
        outputs = outputs_in(folder, LABEL_SUFFIXES)
        labelled, problem = read_folder(request), "left out covcascade's own results"
        if labelled is None and outputs:
            labelled = read_folder(replace(request, with_outputs=True))
            problem = "found no labels but covcascade's own results"
    if labelled is None:
        if next(folder.glob("*_seg.npy"), None):
            raise InputError(f"{folder}: a _seg.npy could run code when read: save Cellpose's masks as PNG")
        raise InputError(f"{folder}: there are no labels in this folder: give {FORMATS}")
    names = ", ".join(output.relative_to(folder).as_posix() for output in outputs[:8])
    return replace(labelled, problems=(*labelled.problems, f"{problem}: {names}")) if outputs else labelled


def _check_images(source: Path, labelled: LabelledSet) -> None:
    listing, missing = cache(files_in), []
    for scene in labelled.scenes:
        folder, separator, name = str(scene.path).rpartition(os.sep)
        if name not in listing(folder + separator or ".") and not os.path.isfile(str(scene.path)):
            missing.append(str(scene.path))
    if missing:
        others = f", nor {len(missing) - 1:,} more" if missing[1:] else ""
        raise InputError(f"{source}: cannot find its image {missing[0][-300:]!r}{others}")
