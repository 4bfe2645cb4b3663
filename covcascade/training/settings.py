"""What a user may choose about training."""

import math
import zlib
from dataclasses import dataclass, fields
from typing import Any

from covcascade.descriptors.catalogue import make_descriptor
from covcascade.descriptors.extractor import FeatureSpec
from covcascade.detection.detector import Detector
from covcascade.detection.model_file import serialise
from covcascade.detection.sizes import SMALLEST_SIZE
from covcascade.imaging.channels import parse_channels
from covcascade.imaging.pyramid import COLORS
from covcascade.imaging.views import GEOMETRIES
from covcascade.records import require


@dataclass(frozen=True)
class StageRule:
    """When a LogitBoost stage has enough learners. Published: 0.998, 0.35, 0.2 and 200 candidates."""

    min_detection_rate: float = 0.998
    min_rejection_rate: float = 0.6
    margin: float = 0.05
    candidates: int = 32
    max_learners: int | None = None
    """By default 25, or as many more of a short descriptor as have 900 numbers in all, up to 100."""

    def __post_init__(self) -> None:
        require(0 < self.min_detection_rate <= 1, "the detection rate lies above 0, up to 1")
        require(0 < self.min_rejection_rate < 1, "the rejection rate lies between 0 and 1")
        require(0 <= self.margin < 1, "the margin lies from 0 to below 1")
        least = 1 if self.max_learners is None else self.max_learners
        require(min(self.candidates, least) >= 1, "a stage needs a candidate and a learner")

    def learner_cap(self, descriptor_length: int) -> int:
        return self.max_learners or min(max(25, 900 // descriptor_length), 100)


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to the recipe."""

    recipe: str = "auto"
    geometry: str | None = None
    color: str | None = None
    descriptor: str | None = None
    features: str | None = None
    order: int | None = None
    seed: int = 0
    time: float | None = None
    invert: bool = False
    """Whether objects may also appear with bright and dark swapped."""
    stages: int | None = None
    rule: StageRule | None = None
    exhaustive: bool = False
    """Whether a `paper` cascade has no coarse stages, and scans every window."""
    steps: int | None = None
    """Of the `auto` network's learning."""
    from_model: Detector | None = None
    labelled: str | None = None
    """`all` or `some` of the objects in the labelled images."""
    size: float | None = None
    """In pixels, of the objects whose labels are points."""
    channels: tuple[int, ...] | None = None
    feature_spec: FeatureSpec | None = None
    """Another model's window, colour, descriptors and standardisation, to keep as they are."""

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("recipe", self.recipe, ("auto", "paper", "svm")),
            ("geometry", self.geometry, GEOMETRIES),
            ("color", self.color, COLORS),
        ):
            require(
                value is None or value in choices, f"the {name} is one of {', '.join(choices)}, not {value!r}"
            )
        usual = "rm" if self.recipe == "svm" else "covariance"
        make_descriptor(self.descriptor or usual, self.color or "gray", self.features, self.order)
        require(self.steps is None or self.steps >= 10, "the network takes at least 10 steps")
        require(self.labelled in (None, "all", "some"), f"labelled is all or some, not {self.labelled!r}")
        require(self.size is None or SMALLEST_SIZE <= self.size < math.inf, "the size is 4 px or more")
        needs_auto = self.from_model or self.labelled == "some"
        require(self.recipe == "auto" or not needs_auto, "--from and --labelled some need the auto recipe")
        if self.from_model:
            require(self.from_model.recipe == "auto", "--from takes a model of the auto recipe")
            chosen = self.geometry or self.descriptor or self.features or self.order or self.feature_spec
            fits = not chosen and self.color in (None, self.from_model.color)
            require(fits, "--from keeps the model's color, geometry and descriptors")
        require(self.seed >= 0, "the seed is 0 or more")
        require(self.time is None or 0 < self.time < math.inf, "the time is a number of seconds above 0")
        require(self.stages is None or self.stages >= 1, "a cascade has at least one stage")
        staged = self.recipe == "paper" or (self.stages is None and self.rule is None and not self.exhaustive)
        require(staged, "stage counts, rates and --exhaustive are options of --recipe paper")
        if self.feature_spec:
            free = self.recipe == "auto" and not (
                self.geometry or self.descriptor or self.features or self.order
            )
            require(free, "a feature specification fixes the recipe, the geometry and the descriptors")
            require(self.color in (None, self.feature_spec.color), "a feature specification fixes the color")

    def as_options(self) -> tuple[str, ...]:
        """`name=value` for each option that is set, so that adding an option spoils no checkpoint."""
        given = vars(self) | (vars(self.rule) if self.rule else {}) | {"rule": None}
        for name in filter(given.get, ("feature_spec", "from_model")):
            given[name] = zlib.crc32(b"".join(serialise(given[name])))
        return tuple(
            sorted(
                f"{name}={value!r}"
                for name, value in given.items()
                if value is not None and value is not False
            )
        )


STAGE_OPTIONS = ("stages", "exhaustive", *(field.name for field in fields(StageRule)))


def settings_from(options: dict[str, Any]) -> Settings:
    """From the flat option names of `covcascade train`. None means the default."""
    given = {name: value for name, value in options.items() if value is not None}
    if "channels" in given:
        given["channels"] = parse_channels(given["channels"]) or None
    rule = {field.name: given.pop(field.name) for field in fields(StageRule) if field.name in given}
    return Settings(**given, rule=StageRule(**rule) if rule else None)
