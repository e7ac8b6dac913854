"""The napari plugin. Only the modules that draw the window import napari or Qt."""
