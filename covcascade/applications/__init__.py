"""Whole jobs built on a detector: batches, clusters, video, and the papers' three uses."""
