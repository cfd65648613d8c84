"""The public model, its file format, and the registry of bundled models."""
