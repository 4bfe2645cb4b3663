"""Labelling with a model in the loop: mark a few objects, see what it finds, and correct that."""
