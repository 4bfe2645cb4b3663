"""Writing detections in formats that labelling tools open and `read_labels` reads back."""

from covcascade.io.results.formats import RESULT_FORMATS, check_output, claim_output, write_results
from covcascade.io.results.record import ImageResult
from covcascade.io.tables import write_table

__all__ = ["RESULT_FORMATS", "ImageResult", "check_output", "claim_output", "write_results", "write_table"]
