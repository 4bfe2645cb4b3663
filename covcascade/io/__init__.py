"""Images, video, labels and results as users keep them on disk."""
