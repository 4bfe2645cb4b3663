"""Pictures of images and what was found in them. `overlay` is left out here, as it loads Numba."""

from covcascade.drawing.boxes import PALETTE, Color, class_color, draw_boxes
from covcascade.drawing.display import save_picture, to_display

__all__ = ["PALETTE", "Color", "class_color", "draw_boxes", "save_picture", "to_display"]
