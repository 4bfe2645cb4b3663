"""Learn an object detector from a few labelled images on a CPU, and run it at video rate."""

__version__ = "0.1.0"
