"""Running trained networks: model cards, ONNX Runtime sessions and tiling."""
