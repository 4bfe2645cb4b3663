"""Boxes, outlines, their overlap, and the spatial index."""
