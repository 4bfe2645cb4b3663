"""The napari plugin. It only shows an `Annotator`, and passes it what the user does."""
