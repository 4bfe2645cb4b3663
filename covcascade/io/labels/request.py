"""What a reader is asked for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from covcascade.io.files import IMAGE_SUFFIXES, list_files, list_images, without_originals
from covcascade.io.ledger import list_user_files


@dataclass(frozen=True)
class Request:
    source: Path
    """The label file or folder."""
    split: str = "train"
    with_shapes: bool = True
    """Without them only the images are wanted, so no shape may make the reading fail."""
    with_outputs: bool = False
    """Whether what covcascade wrote inside a folder counts as a part of it."""

    def at(self, source: Path) -> "Request":
        return replace(self, source=source)

    def files(self, folder: Path, suffixes: Collection[str], strict: bool = True) -> list[Path]:
        """The files of these kinds in a folder and below it."""
        return (list_files if self.with_outputs else list_user_files)(folder, suffixes, strict)

    def pictures(self, folder: Path, strict: bool = True) -> list[Path]:
        """The images in a folder and below it, less the originals of those that were converted."""
        return without_originals(self.files(folder, IMAGE_SUFFIXES, strict))

    def images(self, place: Path) -> list[Path]:
        """The images in a folder, which must have some, or the one image that `place` is."""
        return (place.is_dir() and self.pictures(place)) or list_images(place)
