"""Tagging or converting many files, on several cores or machines."""
