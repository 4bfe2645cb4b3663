"""How good a detector is: accuracy, the cascade's curve, and reports."""

from covcascade.evaluation.accuracy import Accuracy, score_detections
from covcascade.evaluation.evaluating import Evaluation, evaluate
from covcascade.evaluation.stages import StageRates, stage_rates

__all__ = ["Accuracy", "Evaluation", "StageRates", "evaluate", "score_detections", "stage_rates"]
