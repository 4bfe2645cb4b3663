"""Opening models, by path or by the name of a shipped one."""

from pathlib import Path

# A file may name any of these modules' records, so all must be registered.
import covcascade.descriptors.catalogue
import covcascade.detection.ensemble
import covcascade.recipes.auto.model
import covcascade.recipes.paper.model
import covcascade.recipes.svm.model  # noqa: F401
from covcascade.detection.detector import Detector
from covcascade.detection.model_file import is_record_file, read_record
from covcascade.errors import InputError

SHIPPED = Path(__file__).parent


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.model"))


def locate_model(model: str | Path) -> Path:
    """The file of a model. A file of the user's goes before a shipped model of the same name."""
    is_shipped = str(model) in shipped_names() and not Path(model).is_file()
    return SHIPPED / f"{model}.model" if is_shipped else Path(model)


def is_model_file(model: str | Path) -> bool:
    """Whether this is a shipped model's name, or a file that starts as models do, whole or not."""
    return is_record_file(locate_model(model))


def load(model: str | Path) -> Detector:
    """Read a model file of any release, or a shipped model: `objects`, `round`, `head` or `pedestrian`.

    >>> load("pedestrian").class_names
    ('person',)
    """
    path = locate_model(model)
    if not path.exists() or path.is_dir():
        raise InputError(
            f"{model}: no such model file, and the shipped models are {', '.join(shipped_names())}"
        )
    return read_record(Detector, path)
