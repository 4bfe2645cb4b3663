"""Figures as Markdown tables, with a row for each set."""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum

NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Layout:
    title: str
    number_format: str


class Table(Enum):
    AP50 = Layout("AP50", ".3f")
    AP = Layout("AP50:95", ".3f")
    COUNT = Layout("Count error at the default threshold", ".0%")
    MILLISECONDS = Layout("CPU milliseconds an image, one core", ".1f")
    SPEED_RATIO = Layout("covcascade's speed as a multiple of each peer's", ".2f")
    OUTLINE_AP = Layout("Outline AP50:95", ".3f")
    OUTLINE_F1 = Layout("Best F1 of outlines at IoU 0.5", ".3f")
    OUTLINE_MILLISECONDS = Layout(
        "CPU milliseconds an image with outlines, one core, at own threshold", ".1f"
    )
    OUTLINE_SPEED_RATIO = Layout("covcascade's speed with outlines as a multiple of each peer's", ".2f")
    TRAINING_SECONDS = Layout("Training seconds, with start-up (peers on one core)", ".0f")
    TRAINING_MEMORY = Layout("Peak memory in training, MiB", ".0f")
    MODEL_SIZE = Layout("Model file, KiB", ".1f")
    TWO_CORES = Layout("covcascade's speed on two cores as a multiple of one", ".2f")
    FEW_LABELS = Layout("covcascade's AP50 from few labels", ".2f")
    FEW_COUNT = Layout("covcascade's count error from few labels", ".0%")


class Figures:
    def __init__(self) -> None:
        self._cells: dict[Table, dict[tuple[str, str], str]] = defaultdict(dict)

    def add(self, table: Table, set_name: str, column: str, value: float | str) -> None:
        text = value if isinstance(value, str) else format(value, table.value.number_format)
        self._cells[table][set_name, column] = text

    def markdown(self) -> str:
        return "\n\n".join(self._table(table) for table in Table if table in self._cells)

    def _table(self, table: Table) -> str:
        cells = self._cells[table]
        sets, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
        rows = [["Set", *columns], ["---", *["---:"] * len(columns)]]
        rows += [[f"`{name}`", *(cells.get((name, column), "") for column in columns)] for name in sets]
        return "\n".join([f"### {table.value.title}", "", *(f"| {' | '.join(row)} |" for row in rows)])
