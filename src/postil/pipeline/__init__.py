"""Inference that all systems share. It needs NumPy and ONNX Runtime, but not PyTorch."""
