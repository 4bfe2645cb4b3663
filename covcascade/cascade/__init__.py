"""A trained model: its stages, scanning, merging and the model file."""
