"""A trained detector: its scan grid, stages, suppression and file."""
