"""The figures of the napari plugin: clicks to a good model, and how soon the window answers."""
