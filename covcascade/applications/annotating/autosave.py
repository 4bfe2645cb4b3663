"""The live model's copy beside the marks, from which work on a folder goes on."""

from contextlib import suppress
from pathlib import Path

from covcascade.detection.detector import Detector
from covcascade.detection.model_file import is_record_file
from covcascade.errors import InputError
from covcascade.models import load

_NAME = "autosave.model"


def read_autosave(labels: Path) -> Detector | None:
    with suppress(InputError):  # The marks can teach another.
        return load(labels / _NAME)
    return None


def write_autosave(labels: Path, model: Detector | None) -> None:
    """None removes it. Whatever else has its name is left alone."""
    path = labels / _NAME
    if path.exists() and not is_record_file(path):
        return
    if model:
        model.save(path)
    else:
        path.unlink(missing_ok=True)
