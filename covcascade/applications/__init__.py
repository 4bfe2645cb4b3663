"""Whole jobs built on a detector: measuring, annotating, batches, and the papers' three uses."""
