"""Training: one loop, and recipes that plug into it. The only package that imports PyTorch."""
