"""Learn an object detector from a few labelled images on a CPU, and run it at video rate."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi are imported on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
