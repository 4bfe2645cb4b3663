"""The errors that users see, and the message for a missing extra."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """A file, array or option that cannot be used. The message is one line that names it."""


class Cancelled(Exception):
    """Training was stopped through its `cancel` event."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f'this needs the {module} package: run `pip install "covcascade[{extra}]"`'
        ) from None
