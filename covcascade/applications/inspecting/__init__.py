"""Looking at a labelled set before any training."""
