"""Label images, in which each object has its own value or colour, and images of dots."""

import re
from pathlib import Path

from covcascade.errors import InputError
from covcascade.io.files import reading, suffix_of
from covcascade.io.images import frame_count, read_masks
from covcascade.io.labels.builder import SetBuilder
from covcascade.io.labels.locate import ImageFinder
from covcascade.io.labels.numbers import parse_index
from covcascade.io.labels.request import Request
from covcascade.io.labels.rows import cell_at, read_rows
from covcascade.io.labels.shapes import Shape
from covcascade.io.tables import unmarked
from covcascade.scenes import LabelledSet

_MASK_FOLDER = re.compile(
    r".*masks?|labels?|gt|ground_?truth|annotations|instances|segmaps?|segmentation(object)?", re.IGNORECASE
)
_MASK_MARK = re.compile(r"[ _.-](cp_)?(masks?|labels?|seg|gt)$|^masks?[ _-]", re.IGNORECASE)
_DOT_FOLDER = re.compile(r"(.*[ _-])?(dots|points|dotted|dot_?maps?)", re.IGNORECASE)
_DOT_MARK = re.compile(r"([ _.-]|(?<=\d))(dots?|points?)$|^dots?[ _-]", re.IGNORECASE)
_IMAGE_MARKS = ("", "_img", "_im", "_image", "_raw", "cell")
_BY_PRODUCT = re.compile(r"(.+?)_(cp_)?(outlines|flows|output|dP)(_cp_masks)?")
_MOST_DOT_CLASSES = 8


def mask_files_in(request: Request) -> list[Path]:
    """Images in a folder such as `masks`; or else those with a name such as `a_mask.png`."""
    return _marked_images(request, _MASK_FOLDER, _MASK_MARK)


def dot_files_in(request: Request) -> list[Path]:
    """Images in a folder such as `dots`; or else those with a name such as `a_dots.png`."""
    return _marked_images(request, _DOT_FOLDER, _DOT_MARK)


def _marked_images(request: Request, folder_name: re.Pattern[str], mark: re.Pattern[str]) -> list[Path]:
    folder = request.source
    by_products = _by_products(images := request.pictures(folder))
    images = [path for path in images if path not in by_products]
    below = [path for path in images if any(map(folder_name.fullmatch, path.relative_to(folder).parts[:-1]))]
    marked = [path for path in images if mark.search(path.stem)]
    return below or marked or (images if folder_name.fullmatch(folder.absolute().name) else [])


def _by_products(images: list[Path]) -> set[Path]:
    """What Cellpose saves beside its masks."""
    stems = {path.stem for path in images}
    matches = ((path, _BY_PRODUCT.fullmatch(path.stem)) for path in images)
    return {
        path
        for path, match in matches
        if match and not stems.isdisjoint([f"{match[1]}_masks", f"{match[1]}_cp_masks"])
    }


def read_dot_files(request: Request, files: list[Path]) -> LabelledSet:
    return read_mask_files(request, files, are_dots=True)


def read_mask_files(request: Request, masks: list[Path], are_dots: bool = False) -> LabelledSet:
    from covcascade.io.labels import mask_values

    builder, finder = SetBuilder(request), ImageFinder(request, excluded=masks)
    labelled: set[tuple[Path, Path]] = set()
    dots: list[tuple[int, Shape, str | None]] = []
    # A user's own mask goes before the one that Cellpose predicted.
    for path in sorted(masks, key=lambda path: path.stem.endswith("_cp_masks")):
        if suffix_of(path) in (".jpg", ".jpeg"):
            raise InputError(f"{path}: JPEG blurs the values of a mask: save it as PNG or TIFF")
        stem = (_DOT_MARK if are_dots else _MASK_MARK).sub("", path.stem)
        stems = [path.stem, *(stem + mark for mark in _IMAGE_MARKS)]
        own_image = next(filter(None, (finder.paired_with(path, each) for each in stems)), None)
        if (path.parent, own_image) in labelled:
            builder.note("left out a second mask of an image", path.name)
            continue
        labelled |= {(path.parent, own_image)} if own_image else set()
        # In the Data Science Bowl's layout, NAME/masks has one file an object of NAME/images/NAME.png.
        shared_image = own_image or finder.paired_with(path, path.absolute().parent.parent.name)
        is_stack, classes = frame_count(path) > 1, _classes_of(path)
        for frame, mask in enumerate(read_masks(path)):
            size = mask.shape[1], mask.shape[0]
            image = builder.add_image(shared_image or path.with_name(stem), size, frame if is_stack else None)
            if classes is not None:
                regions = mask_values.regions_by_value(mask)
            elif are_dots:
                regions = mask_values.dots_in(mask)
            else:
                regions = mask_values.objects_in(path, mask, is_one_object=own_image is None)
            for shape, value, ignore in regions:
                if not shape.is_point:
                    builder.add_shape(image, shape, (classes or {}).get(value or 0, ""), ignore)
                else:
                    name = f"#{value or 0:06x}" if mask.ndim == 3 else str(value)
                    dots.append((image, shape, None if value is None else name))
    has_classes = _has_dot_classes([(image, name) for image, _, name in dots])
    for image, shape, label in dots:
        builder.add_shape(image, shape, label if has_classes and label else "")
    builder.name_the_unnamed()
    builder.note_unlabelled(besides=[*masks, *_by_products(request.pictures(request.source))])
    return builder.build()


def _classes_of(mask: Path) -> dict[int, str] | None:
    """Each value's class, where a table with `value` and `class` has the mask's name."""
    path = mask.with_suffix(".csv")
    for delimiter in ",;" if path.is_file() else ():
        rows = (row for _, row in read_rows(path, delimiter))
        header = [cell.lower() for cell in next(rows, [])]
        if {"value", "class"} <= set(header):
            value, name = header.index("value"), header.index("class")
            with reading(path, "a mask's classes"):
                return {parse_index(cell_at(row, value)): unmarked(cell_at(row, name)) for row in rows}
    return None


def _has_dot_classes(dots: list[tuple[int, str | None]]) -> bool:
    """Dots of a few values or colours stand for classes, unless each dot has its own."""
    kinds, values = set(dots), {value for _, value in dots}
    is_mixed = len(kinds) > len({image for image, _ in kinds})
    return None not in values and len(values) <= _MOST_DOT_CLASSES and is_mixed and len(kinds) < len(dots)
