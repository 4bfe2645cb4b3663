"""What the shipped models are built from."""
