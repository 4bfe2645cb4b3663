"""Opening models, by path or by the name of a shipped one."""

from pathlib import Path

# A file may name any of these modules' records, so all must be registered.
from covcascade.cascade import refining, sliding, svm  # noqa: F401
from covcascade.cascade.detector import Detector
from covcascade.cascade.store import DOCUMENT, read_record
from covcascade.descriptors import catalogue  # noqa: F401
from covcascade.errors import InputError

SHIPPED = Path(__file__).parents[1] / "models"


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.model"))


def locate_model(model: str | Path) -> Path:
    """The file of a model. A file of the user's goes before a shipped model of the same name."""
    return (
        SHIPPED / f"{model}.model"
        if str(model) in shipped_names() and not Path(model).is_file()
        else Path(model)
    )


def is_model_file(model: str | Path) -> bool:
    """Whether this is a shipped model's name, or a file that starts as models do, whole or not."""
    path = locate_model(model)
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return DOCUMENT.encode() in file.read(64)


def load(model: str | Path) -> Detector:
    """Read a model file, or a shipped model: `round`, `head` or `pedestrian`."""
    path = locate_model(model)
    if not path.exists():
        raise InputError(
            f"{model}: no such model file, and the shipped models are {', '.join(shipped_names())}"
        )
    return read_record(Detector, path)
