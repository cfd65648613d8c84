"""The default system's training."""
