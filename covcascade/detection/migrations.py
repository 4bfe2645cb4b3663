"""Bringing the documents of released formats up to date. Each function takes one to the next format."""

import re
from typing import Any

_TAGS_OF_FORMAT_1 = {
    "CentralMoments": "central-moments",
    "Checkpoint": "checkpoint",
    "Covariance": "covariance",
    "DenseScan": "dense-scan",
    "Detector": "detector",
    "GeodesicMachine": "geodesic-svm",
    "LinearMachine": "linear-svm",
    "MomentInvariants": "moment-invariants",
    "Network": "network",
    "NetworkLayer": "layer",
    "Networks": "trained-networks",
    "NoStage": "no-stage",
    "Outcome": "comparison-run",
    "PlainCovariance": "plain-covariance",
    "Probe": "patch-group",
    "RadialMoments": "radial-moments",
    "RefiningCascade": "auto-cascade",
    "RelativeMoments": "relative-moments",
    "SlidingCascade": "paper-cascade",
    "Stage": "stage",
    "SvmScan": "svm-scan",
    "TangentMachine": "tangent-svm",
    "Trees": "trees",
    "View": "view",
}
_FIELDS_OF_FORMAT_1 = {
    "floors": "rejection_thresholds",
    "machines": "classifiers",
    "portrait": "mean_object",
    "probe": "group",
    "probes": "groups",
    "rehearsal": "validated",
}


def _from_format_1(node: Any) -> Any:
    """Format 1 named records by their classes, and a network's outputs by their rows."""
    if isinstance(node, list):
        return [_from_format_1(each) for each in node]
    if not (isinstance(node, dict) and "record" in node):
        return node
    tag = _TAGS_OF_FORMAT_1.get(node["record"], node["record"])
    fields: dict[Any, Any] = {
        _FIELDS_OF_FORMAT_1.get(name, name): _from_format_1(value) for name, value in node.items()
    }
    if tag == "network":
        fields["outputs"] = [["score", 1], ["box", 5], ["classes", fields.pop("class_count")]]
    elif tag == "checkpoint":
        _split_fingerprint(fields)
    return fields | {"tag": tag}


def _split_fingerprint(checkpoint: dict[str, Any]) -> None:
    """It was the text of (version, settings, (checksum, classes, sizes, crops, colour))."""
    settings, data = checkpoint.pop("fingerprint").split("), (", 1)
    options = re.findall(r"(\w+)=('\w+'|[-+.\de]+|True)(?=[,)]|$)", settings)
    checkpoint |= {"options": sorted(map("=".join, options)), "data": f"({data[:-1]}"}


MIGRATIONS = (_from_format_1,)
