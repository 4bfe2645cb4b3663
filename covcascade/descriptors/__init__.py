"""Patch descriptors: region covariance and region moments."""
