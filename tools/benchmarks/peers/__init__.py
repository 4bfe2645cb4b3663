"""The detectors that the benchmark compares covcascade with."""
