"""The default system's inference on ONNX Runtime."""
