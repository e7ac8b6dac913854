"""Trained networks: cards, ONNX Runtime sessions, resampling, tiling and the shipped weights."""
