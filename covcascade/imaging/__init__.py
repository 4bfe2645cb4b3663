"""From pixels to sums over patches: pyramids, windows, pixel features and integral images."""
