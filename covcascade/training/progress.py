"""What training tells its caller while it runs."""

from dataclasses import dataclass
from typing import Literal

Phase = Literal["data", "stages", "network", "outlines", "threshold"]


@dataclass(frozen=True)
class Progress:
    """One event. As text, it is the line that `covcascade train` prints."""

    phase: Phase
    fraction: float
    """How much of this phase is done, from 0 to 1."""
    seconds: float
    """Since training began, not counting compilation."""
    message: str = ""
    """Empty for an event that only moves a progress bar."""

    def __str__(self) -> str:
        return f"{self.seconds:5.1f} s  {self.message}"
