"""The default system."""
