"""Labelled sets in any of the formats that docs/formats.md lists."""

from covcascade.io.labels.editing import select_classes, with_backgrounds
from covcascade.io.labels.formats import read_labels

__all__ = ["read_labels", "select_classes", "with_backgrounds"]
