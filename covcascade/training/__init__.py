"""Learning a detector: samples, LogitBoost, mining and the recipes."""
