"""Normalized spelling, as a part of another model or as a model of its own."""
