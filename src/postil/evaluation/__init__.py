"""Scoring a model, or another tool's output, against gold annotation, and analysing its errors."""
