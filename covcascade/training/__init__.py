"""What the recipes share: the training set, augmentation, LogitBoost and the threshold."""
