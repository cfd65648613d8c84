"""PyTorch building blocks and their export to ONNX."""
