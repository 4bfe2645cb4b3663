"""Pictures of images and their objects. `overlay` and `plotting` are slow to import, and left out."""

from covcascade.drawing.boxes import PALETTE, Color, class_color, draw_boxes
from covcascade.drawing.display import save_picture, to_display

__all__ = ["PALETTE", "Color", "class_color", "draw_boxes", "save_picture", "to_display"]
