"""Outlines from polar windows, in which an outline is a curve: one radius an angle."""
